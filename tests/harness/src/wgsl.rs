//! WGSL, as naga judges it.

use crate::Error;
use naga::back::msl;
use naga::valid::{Capabilities, ShaderStages, SubgroupOperationSet, ValidationFlags, Validator};

/// Checks that `text` is valid with no optional feature but those that it enables, and that wgpu could run it on Metal.
pub fn validate(text: &str) -> Result<(), Error> {
    // naga takes subgroups as a capability, and refuses the directive.
    let (text, capabilities) = match text.split_once("enable subgroups;") {
        Some((_, rest)) => (rest, Capabilities::default() | Capabilities::SUBGROUP),
        None => (text, Capabilities::default()),
    };
    let module = naga::front::wgsl::parse_str(text).map_err(|error| error.emit_to_string(text))?;
    let info = Validator::new(ValidationFlags::all(), capabilities)
        .subgroup_stages(ShaderStages::COMPUTE)
        .subgroup_operations(SubgroupOperationSet::all())
        .validate(&module)
        .map_err(|error| error.emit_to_string(text))?;
    let options = msl::Options {
        lang_version: (2, 3),
        ..Default::default()
    };
    msl::write_string(&module, &info, &options, &Default::default())?;
    Ok(())
}

#[cfg(test)]
mod tests {
    fn kernel(body: &str) -> String {
        format!(
            "@group(0) @binding(0) var<storage, read_write> y: array<f32>;
            @compute @workgroup_size(32) fn main() {{ {body} }}"
        )
    }

    #[test]
    fn optional_features_and_overflowing_constants_are_refused() {
        super::validate(&kernel("y[0] = 1e38f * 2f;")).unwrap();
        for (body, cause) in [
            ("y[0] = 1e38f * 4f;", "infinite"),
            ("y[0] = subgroupAdd(y[1]);", "SUBGROUP"),
            ("y[0] = f32(1h);", "f16"),
        ] {
            let error = super::validate(&kernel(body)).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
