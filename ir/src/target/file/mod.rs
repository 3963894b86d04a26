//! Target files, which extend a built-in model.
//!
//! A file may permit more than its base does. It may assume more only where the kernel's text can
//! ask for that, so no file can lead to a proof that fails on a conforming device.

#[cfg(test)]
mod tests;

use super::{Accuracy, Builtin, Language, Rounding, Target};
use crate::Func::{self, *};
use crate::suggest::listed;
use crate::{Error, Span};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::ops::Range;
use toml::Spanned;

const SHIPPED: [&str; 2] = [
    include_str!("../shipped/metal-precise.toml"),
    include_str!("../shipped/metal-precise-tanh.toml"),
];

/// The functions that Metal has in both `fast::` and `precise::`, apart from arithmetic.
const LIBRARY: [Func; 10] = [Exp, Exp2, Log, Log2, Sqrt, Rsqrt, Tanh, Pow, Sin, Cos];

/// The loosest bound of any built-in model, which is as far as the checker is tested.
const MOST_ULP: f64 = 8192.0;

const LONGEST_NAME: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    extends: Spanned<String>,
    name: Option<Spanned<String>>,
    arch: Option<Spanned<u32>>,
    #[serde(default)]
    precise: Vec<Spanned<String>>,
    defines_non_finite: Option<Spanned<bool>>,
    regroups: Option<Spanned<bool>>,
    fuses: Option<Spanned<bool>>,
    flushes: Option<Spanned<bool>>,
    rounding: Option<Spanned<Rounding>>,
    #[serde(default)]
    ulp: BTreeMap<Spanned<String>, Spanned<f64>>,
}

impl Target {
    /// Reads a target file, which extends a built-in model. An error's origin is a span of `text`.
    ///
    /// ```
    /// # use actlow_ir::Target;
    /// let target = Target::from_toml("extends = 'ptx'\nname = 'ptx-ftz'\nflushes = true")?;
    /// assert!(target.flushes);
    /// # Ok::<(), actlow_ir::Error>(())
    /// ```
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        let file = File::parse(text)?;
        let target = file.extend(file.base()?)?;
        let is_usurped =
            |other: &Self| other.name.eq_ignore_ascii_case(&target.name) && *other != target;
        match &file.name {
            Some(name) if known().any(|other| is_usurped(&other)) || target.name == "all" => {
                Err(at(name.span(), format!("the name `{name}` is taken")))
            }
            _ => Ok(target),
        }
    }

    /// The target files that come with actlow. They are used only when asked for by name.
    pub fn shipped() -> Vec<Self> {
        let read = |text| File::parse(text)?.extend(Self::metal());
        let read = |text| read(text).expect("the shipped files are tested");
        SHIPPED.map(read).into()
    }

    /// The built-in or [shipped](Self::shipped) target of this name.
    pub fn named(name: &str) -> Option<Self> {
        known().find(|target| target.name == name)
    }
}

fn known() -> impl Iterator<Item = Target> {
    Target::all().into_iter().chain(Target::shipped())
}

impl File {
    fn parse(text: &str) -> Result<Self, Error> {
        toml::from_str(text).map_err(|error| at(error.span().unwrap_or(0..0), error.message()))
    }

    fn base(&self) -> Result<Target, Error> {
        Target::named(self.extends.get_ref()).ok_or_else(|| {
            let names: Vec<_> = known().map(|target| target.name).collect();
            unknown(&self.extends, "target", names.iter().map(String::as_str))
        })
    }

    fn extend(&self, base: Target) -> Result<Target, Error> {
        let mut target = base.clone();
        if let Some(arch) = &self.arch {
            target = with_arch(target, arch)?;
        }
        for name in &self.precise {
            call_precisely(&mut target, name)?;
        }
        self.set_habits(&mut target)?;
        for (name, units) in &self.ulp {
            loosen(&mut target, name, units)?;
        }
        target.summary = summary(&base, &target);
        target.name = match &self.name {
            Some(name) => harmless(name)?,
            None => format!("{}-custom", base.name),
        };
        Ok(target)
    }

    fn set_habits(&self, target: &mut Target) -> Result<(), Error> {
        let base = target.name.clone();
        for (key, own, what) in [
            (&self.regroups, &mut target.regroups, "regroup"),
            (&self.fuses, &mut target.fuses, "fuse"),
        ] {
            let Some(key) = key else { continue };
            if *own && !key.get_ref() {
                let Language::Msl { precise } = &mut target.language else {
                    return Err(permitted(key.span(), &base, what));
                };
                *precise = true;
            }
            *own = *key.get_ref();
        }
        if let Some(key) = &self.flushes {
            if target.flushes && !key.get_ref() {
                return Err(permitted(key.span(), &base, "flush subnormals"));
            }
            target.flushes = *key.get_ref();
        }
        if let Some(key) = &self.defines_non_finite {
            if !target.defines_non_finite && *key.get_ref() {
                let error = permitted(key.span(), &base, "assume that all values are finite");
                return Err(error.with_help("`metal-safe` and `ptx` define infinities and NaN"));
            }
            target.defines_non_finite = *key.get_ref();
        }
        if let Some(key) = &self.rounding {
            if *key.get_ref() < target.rounding {
                return Err(permitted(key.span(), &base, "round in other ways"));
            }
            target.rounding = *key.get_ref();
        }
        Ok(())
    }
}

fn with_arch(target: Target, arch: &Spanned<u32>) -> Result<Target, Error> {
    match (target.language, *arch.get_ref()) {
        (Language::Ptx { .. }, arch @ 50..1000) => Ok(target.with_arch(arch)),
        (Language::Ptx { .. }, _) => Err(at(arch.span(), "expected 50 or a later one, such as 90")),
        _ => Err(at(arch.span(), "only `ptx` has an architecture")),
    }
}

fn call_precisely(target: &mut Target, name: &Spanned<String>) -> Result<(), Error> {
    let func = function(name, LIBRARY.into_iter())?;
    if target.language != (Language::Msl { precise: false }) {
        let message = "only Metal's fast math has a choice of functions";
        return Err(at(name.span(), message).with_help("extend `metal`"));
    }
    let precise = Target::metal_safe().builtins[&func];
    target.builtins.insert(func, precise);
    Ok(())
}

/// Raises the bound on one function's error.
fn loosen(target: &mut Target, name: &Spanned<String>, units: &Spanned<f64>) -> Result<(), Error> {
    let own = [Div, Recip].into_iter().chain(LIBRARY);
    let func = function(name, own.filter(|func| target.builtins.contains_key(func)))?;
    let (mut builtin, base) = (target.builtins[&func], &target.name);
    if builtin.accuracy == Accuracy::Rounded && builtin.formulas.is_empty() {
        builtin.accuracy = Accuracy::Ulp {
            base: 1.0,
            per_unit: 0.0,
        };
    }
    let (Accuracy::Ulp { base: bound, .. }
    | Accuracy::Absolute {
        ulp_elsewhere: Some(bound),
        ..
    }) = &mut builtin.accuracy
    else {
        let message = format!("`{base}` does not bound the error of `{name}` in ULP");
        return Err(at(name.span(), message));
    };
    if !(*bound..=MOST_ULP).contains(units.get_ref()) {
        let message = format!("expected a bound from {bound} to {MOST_ULP} ULP");
        let help = format!("a file can only loosen what `{base}` promises of `{name}`");
        return Err(at(units.span(), message).with_help(help));
    }
    *bound = *units.get_ref();
    target.builtins.insert(func, builtin);
    Ok(())
}

/// A name goes into folders' names and kernels' comments.
fn harmless(name: &Spanned<String>) -> Result<String, Error> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    let text = name.get_ref();
    let starts_well = text.starts_with(|first: char| first.is_ascii_alphanumeric());
    if starts_well && text.len() <= LONGEST_NAME && text.chars().all(is_plain) {
        return Ok(text.clone());
    }
    let message = format!(
        "a name has up to {LONGEST_NAME} ASCII letters and digits, with `-` or `_` between them"
    );
    Err(at(name.span(), message))
}

/// How `target` differs from `base`, in a line.
fn summary(base: &Target, target: &Target) -> String {
    let changed = |word: &str, is_meant: fn(&Builtin, &Builtin) -> bool| {
        let differs = |func: &&Func| {
            (base.builtin(**func)).is_some_and(|old| is_meant(old, &target.builtins[func]))
        };
        let names: Vec<_> = target
            .builtins
            .keys()
            .filter(differs)
            .map(|it| it.name())
            .collect();
        (!names.is_empty()).then(|| format!("{word} {}", names.join(", ")))
    };
    let habit = |of: fn(&Target) -> bool, what: &str| {
        (of(base) != of(target)).then(|| format!("{}{what}", if of(target) { "" } else { "no " }))
    };
    let changes = [
        changed("precise", |old, new| old.precise != new.precise),
        changed("looser", |old, new| {
            old.precise == new.precise && old != new
        }),
        habit(|it| it.regroups, "regrouping"),
        habit(|it| it.fuses, "fusion"),
        habit(|it| it.flushes, "flushing"),
        habit(|it| it.defines_non_finite, "infinities or NaN"),
        (base.rounding != target.rounding).then(|| "looser rounding".into()),
    ];
    match changes.into_iter().flatten().collect::<Vec<_>>().join("; ") {
        changes if changes.is_empty() => base.summary.clone(),
        changes => format!("{}, with {changes}", base.name),
    }
}

fn function(
    name: &Spanned<String>,
    among: impl Iterator<Item = Func> + Clone,
) -> Result<Func, Error> {
    let found = among.clone().find(|func| func.name() == name.get_ref());
    found.ok_or_else(|| unknown(name, "function", among.map(Func::name)))
}

fn unknown<'a>(
    name: &Spanned<String>,
    noun: &str,
    choices: impl Iterator<Item = &'a str> + Clone,
) -> Error {
    at(
        name.span(),
        format!("there is no {noun} `{name}` to choose here"),
    )
    .with_help(format!("the choices are {}", listed(choices.clone())))
    .suggesting(name.get_ref(), choices)
}

fn permitted(place: Range<usize>, base: &str, what: &str) -> Error {
    at(
        place,
        format!("`{base}` may {what}, and no kernel can ask it not to"),
    )
    .with_help("a file can permit more than its base does, or assume what a kernel can request")
}

fn at(Range { start, end }: Range<usize>, message: impl Into<String>) -> Error {
    Error::new(message).at(Span { start, end })
}
