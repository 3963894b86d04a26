//! `actlow targets`

use crate::cli::console::{Console, Outcome, Status, table};
use crate::cli::options::Targets;
use crate::{Device, Target};
use serde_json::{Value as Json, json};

const EXTENDING: &str =
    "  `--target` also takes a .toml file that extends a target: see `actlow targets --help`\n";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
}

pub fn run(args: &Args, console: &Console) -> Outcome {
    let mut targets = args.targets.all(console)?;
    if args.targets.is_unset() {
        targets.extend(Target::shipped());
    }
    let real = [("wgpu", Device::wgpu()), ("cuda", Device::cuda())];
    let mut devices = vec![
        (
            "reference",
            true,
            "real-number mathematics, rounded once".to_owned(),
        ),
        ("sim", true, "a simulator of each target".to_owned()),
    ];
    devices.extend(real.map(|(name, found)| match found {
        Ok(device) => (name, true, device.name()),
        Err(error) => (name, false, error.to_string()),
    }));

    let target_rows: Vec<_> = targets
        .iter()
        .map(|target| [target.name.clone(), target.summary.clone()])
        .collect();
    let device_row = |(name, found, detail): &(&str, bool, String)| {
        [
            (*name).into(),
            if *found { "found" } else { "missing" }.into(),
            detail.clone(),
        ]
    };
    let device_rows: Vec<_> = devices.iter().map(device_row).collect();
    let json = json!({
        "targets": targets.iter().map(model).collect::<Json>(),
        "devices": devices.iter().map(|(name, found, detail)| json!({ "name": name, "found": found, "detail": detail })).collect::<Json>(),
    });
    console.report(
        &format!(
            "targets\n{}{EXTENDING}\ndevices\n{}",
            table("  ", &target_rows),
            table("  ", &device_rows)
        ),
        json,
    )?;
    Ok(Status::Success)
}

fn model(target: &Target) -> Json {
    let Target {
        name,
        summary,
        defines_non_finite,
        regroups,
        fuses,
        flushes,
        rounding,
        ..
    } = target;
    json!({
        "name": name,
        "summary": summary,
        "defines_non_finite": defines_non_finite,
        "regroups": regroups,
        "fuses": fuses,
        "flushes": flushes,
        "rounding": rounding,
    })
}
