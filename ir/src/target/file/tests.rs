use super::*;

#[test]
fn a_shipped_file_read_by_a_user_is_the_shipped_target() {
    let read = SHIPPED.map(|text| Target::from_toml(text).unwrap());
    assert_eq!(read[..], Target::shipped());
}

#[test]
fn a_file_changes_only_what_it_names() {
    let text = "extends = 'ptx'\nname = 'Ptx_ftz-2'\narch = 70\nflushes = true\n[ulp]\ndiv = 2";
    let mut expected = Target::ptx(70);
    expected.name = "Ptx_ftz-2".into();
    expected.summary = "ptx, with looser div; flushing".into();
    expected.flushes = true;
    expected.builtins.get_mut(&Div).unwrap().accuracy = Accuracy::Ulp {
        base: 2.0,
        per_unit: 0.0,
    };
    assert_eq!(Target::from_toml(text), Ok(expected));
    assert_eq!(Target::ptx(70).with_arch(90), Target::ptx(90));
}

#[test]
fn what_metal_must_not_do_is_asked_of_its_compiler() {
    for key in ["regroups", "fuses"] {
        let target = Target::from_toml(&format!("extends = 'metal'\n{key} = false")).unwrap();
        assert_eq!(target.language, Language::Msl { precise: true });
        assert_eq!(target.name, "metal-custom");
    }
}

#[test]
fn a_mistake_is_refused_at_its_place() {
    for (base, line, place, words) in [
        ("metl", "", "'metl'", "no target `metl`"),
        ("metal", "fusses = true", "fusses", "unknown field"),
        ("metal", "fuses = 1", "1", "expected a boolean"),
        ("metal", "name = '../x'", "'../x'", "ASCII letters"),
        ("metal", "name = \"a\\nb\"", "\"a\\nb\"", "ASCII letters"),
        ("metal", "name = 'a*/'", "'a*/'", "ASCII letters"),
        ("metal", "name = ''", "''", "ASCII letters"),
        ("metal", "name = 'WGSL'", "'WGSL'", "is taken"),
        ("metal", "name = 'all'", "'all'", "is taken"),
        (
            "metal",
            "name = 'metal-precise'",
            "'metal-precise'",
            "is taken",
        ),
        (
            "metal",
            "precise = ['tanh', 'erf']",
            "'erf'",
            "no function `erf`",
        ),
        ("metal", "arch = 80", "80", "only `ptx`"),
        ("metal", "flushes = false", "false", "may flush"),
        ("metal", "defines_non_finite = true", "true", "are finite"),
        ("metal", "rounding = 'nearest'", "'nearest'", "may round"),
        ("metal", "rounding = 'up'", "'up'", "unknown variant"),
        ("metal", "ulp.exp = 2", "2", "from 3 to 8192"),
        ("metal", "ulp.exp = nan", "nan", "from 3 to 8192"),
        ("metal", "ulp.exp = 1e9", "1e9", "from 3 to 8192"),
        ("metal", "ulp.tanh = 5", "tanh", "does not bound"),
        (
            "metal-safe",
            "precise = ['exp']",
            "'exp'",
            "only Metal's fast",
        ),
        ("wgsl", "precise = ['exp']", "'exp'", "only Metal's fast"),
        ("wgsl", "regroups = false", "false", "may regroup"),
        ("ptx", "arch = 8", "8", "50 or a later"),
        ("ptx", "ulp.sin = 4", "sin", "no function `sin`"),
        ("ptx", "ulp.div = -1", "-1", "from 1 to 8192"),
    ] {
        let text = format!("extends = '{base}'\n{line}");
        let error = Target::from_toml(&text).unwrap_err();
        let Span { start, end } = error.origin.span.unwrap();
        assert_eq!(&text[start..end], place, "{error}");
        assert!(error.message.contains(words), "{line}: {error}");
    }
}
