//! The options of `lower` that fit its code into someone else's.

use crate::cli::emit::Emitted;
use crate::{Error, Graph, Options, Target};

#[derive(clap::Args)]
pub struct Embedding {
    /// What the names of kernels, functions and their files start with; by default, the file's name
    #[arg(long, value_name = "PREFIX")]
    pub name: Option<String>,
    /// The bind group of WGSL kernels
    #[arg(long, value_name = "N", default_value_t = 0)]
    bind_group: u32,
    /// The binding number of each WGSL or MSL kernel's first buffer
    #[arg(long, value_name = "N", default_value_t = 0)]
    first_binding: u32,
}

impl Embedding {
    pub fn apply(&self, options: &mut Options) {
        if let Some(name) = &self.name {
            options.name.clone_from(name);
        }
        options.bind_group = self.bind_group;
        options.first_binding = self.first_binding;
    }
}

/// `--emit function`
pub fn function(graph: &Graph, target: &Target, options: &Options) -> Result<Emitted, Error> {
    let for_kernels = [
        ("--in-place", !options.in_place.is_empty()),
        ("--subgroups", options.subgroups.is_some()),
        ("--bind-group", options.bind_group != 0),
        ("--first-binding", options.first_binding != 0),
    ];
    if let Some((flag, _)) = for_kernels.iter().find(|(_, is_given)| *is_given) {
        let error = Error::new(format!("`{flag}` does not apply to a function"));
        return Err(error.with_help("the kernel that calls it does the loading and storing"));
    }
    let lowered = crate::lower(graph, target)?;
    let function = lowered.function(&options.name)?;
    let files = vec![(function.file.into(), function.source)];
    Ok(Emitted::new(lowered, files, function.name))
}
