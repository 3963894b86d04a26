//! The manifest as a file.

use super::Manifest;
use actlow_ir::Error;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// What says how to read the rest of a `manifest.json`, in every version.
#[derive(Deserialize)]
struct Head {
    version: u32,
    targets: Option<IgnoredAny>,
    regions: Option<IgnoredAny>,
}

impl Manifest {
    /// Reads the text of a `manifest.json`. Fields that it does not know are ignored, and a later
    /// [version](Self::VERSION) is refused.
    pub fn from_json(text: &str) -> Result<Self, Error> {
        let malformed = |cause| Error::new(format!("the manifest is malformed: {cause}"));
        let head: Head = serde_json::from_str(text).map_err(malformed)?;
        check_version(head.version)?;
        let listed = (head.targets.and(Some("targets"))).or(head.regions.and(Some("regions")));
        if let Some(field) = listed {
            let error = Error::new("the manifest has no kernels, and only lists other manifests");
            return Err(error.with_help(format!("open one of those in its `{field}`")));
        }
        serde_json::from_str(text).map_err(malformed)
    }

    /// The text of its `manifest.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }
}

pub(super) fn check_version(version: u32) -> Result<(), Error> {
    let known = Manifest::VERSION;
    if (1..=known).contains(&version) {
        return Ok(());
    }
    let message =
        format!("the manifest has version {version}, and this actlow reads up to {known}");
    Err(Error::new(message).with_help("update actlow, or lower the graph again with this one"))
}
