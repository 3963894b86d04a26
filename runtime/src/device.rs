//! Finds devices, and loads programs onto them.

use crate::sim::Simulator;
use crate::{Error, Executable};
use actlow_codegen::Options;
use actlow_ir::target::Machine;
use actlow_ir::{Program, Sizes, Target};

/// Something that runs kernels.
#[derive(Clone, Debug)]
pub struct Device(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Sim {
        habits: Option<u64>,
        /// The seed of the orders in which groups and threads run.
        shuffle: Option<u64>,
    },
    #[cfg(feature = "wgpu")]
    Wgpu(crate::webgpu::Gpu),
    #[cfg(feature = "cuda")]
    Cuda(crate::cuda::Gpu),
}

impl Device {
    /// The simulator, which runs any target as a [`Machine`] with these `habits` does.
    pub fn sim(habits: Option<u64>) -> Self {
        let shuffle = None;
        Self(Kind::Sim { habits, shuffle })
    }

    /// The same device, but a simulator takes groups and threads in a new order on every run, as a
    /// real device may. `seed` fixes the series of orders that each loaded program meets.
    #[doc(hidden)]
    pub fn shuffling(&self, seed: u64) -> Self {
        let mut device = self.clone();
        #[allow(irrefutable_let_patterns, reason = "a build may have no real device")]
        if let Kind::Sim { shuffle, .. } = &mut device.0 {
            *shuffle = Some(seed);
        }
        device
    }

    /// The fastest adapter that wgpu finds, under WebGPU's default limits on all but buffer sizes.
    pub fn wgpu() -> Result<Self, Error> {
        cfg_select! {
            feature = "wgpu" => { crate::webgpu::Gpu::open().map(|gpu| Self(Kind::Wgpu(gpu))) }
            _ => { Err(Error::NoDevice("actlow was built without its `wgpu` feature".into())) }
        }
    }

    /// The same wgpu device, on which reductions use subgroups. Fails if it has none.
    pub fn with_subgroups(self) -> Result<Self, Error> {
        match self.0 {
            #[cfg(feature = "wgpu")]
            Kind::Wgpu(mut gpu) => {
                gpu.subgroups = Some(gpu.lanes()?);
                Ok(Self(Kind::Wgpu(gpu)))
            }
            _ => Err(Error::NoDevice(
                "only a wgpu device can be asked for subgroups".into(),
            )),
        }
    }

    /// The first GPU of NVIDIA's driver, which is loaded now.
    pub fn cuda() -> Result<Self, Error> {
        cfg_select! {
            feature = "cuda" => { crate::cuda::Gpu::open().map(|gpu| Self(Kind::Cuda(gpu))) }
            _ => { Err(Error::NoDevice("actlow was built without its `cuda` feature".into())) }
        }
    }

    /// The hardware, in words.
    pub fn name(&self) -> String {
        match &self.0 {
            Kind::Sim { habits: None, .. } => "the simulator".into(),
            Kind::Sim {
                habits: Some(seed), ..
            } => format!("the simulator with habits {seed}"),
            #[cfg(feature = "wgpu")]
            Kind::Wgpu(gpu) => gpu.name.clone(),
            #[cfg(feature = "cuda")]
            Kind::Cuda(gpu) => gpu.name.clone(),
        }
    }

    /// A real device's own target. The simulator has none, and takes any.
    pub fn target(&self) -> Option<Target> {
        match &self.0 {
            Kind::Sim { .. } => None,
            #[cfg(feature = "wgpu")]
            Kind::Wgpu(_) => Some(Target::wgsl()),
            #[cfg(feature = "cuda")]
            Kind::Cuda(gpu) => Some(Target::ptx(gpu.arch)),
        }
    }

    /// Compiles `program` for this device.
    #[doc(hidden)]
    pub fn load(&self, program: &Program) -> Result<Executable, Error> {
        self.load_with(program, &Options::default())
    }

    /// Compiles only what `program` needs to run on dense tensors of these sizes.
    #[doc(hidden)]
    pub fn load_for(&self, program: &Program, sizes: Sizes) -> Result<Executable, Error> {
        let mut options = Options::default();
        options.only_for = Some(sizes);
        self.load_with(program, &options)
    }

    /// Compiles `program` for this device, with `options`.
    #[doc(hidden)]
    pub fn load_with(&self, program: &Program, options: &Options) -> Result<Executable, Error> {
        self.check_runs(program.target())?;
        match &self.0 {
            Kind::Sim { habits, shuffle } => {
                let machine = Machine::new(program.target(), *habits);
                let arranged = machine.arrange(program)?;
                let module = actlow_codegen::schedule(&arranged.program, options)?;
                let simulator = Simulator::new(machine, *shuffle);
                Ok(Executable::new(program, module, simulator).arranged_as(arranged))
            }
            #[cfg(feature = "wgpu")]
            Kind::Wgpu(gpu) => {
                let mut options = options.clone();
                options.subgroups = options.subgroups.or(gpu.subgroups);
                let module = actlow_codegen::compile(program, &options)?;
                gpu.check_runs(&module)?;
                Ok(Executable::new(program, module, gpu.host()))
            }
            #[cfg(feature = "cuda")]
            Kind::Cuda(gpu) => {
                let module = actlow_codegen::compile(program, options)?;
                Ok(Executable::new(program, module, gpu.host()))
            }
        }
    }

    /// Fails if this is a real device that cannot run the kernels of the `wanted` target.
    fn check_runs(&self, wanted: &Target) -> Result<(), Error> {
        use actlow_ir::target::Language::Ptx;
        let Some(own) = self.target() else {
            return Ok(());
        };
        let problem = match (own.language, wanted.language) {
            (Ptx { arch: has }, Ptx { arch: needs }) if has >= needs => return Ok(()),
            (Ptx { arch: has }, Ptx { arch: needs }) => format!("sm_{has}, not sm_{needs}"),
            (has, needs) if has == needs => return Ok(()),
            _ => format!("{}, not {}", own.name, wanted.name),
        };
        Err(Error::NoDevice(format!("{} runs {problem}", self.name())))
    }
}
