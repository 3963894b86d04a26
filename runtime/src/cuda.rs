//! A CUDA host, through cudarc. The driver is loaded at run time and compiles the PTX itself.

#![allow(
    unsafe_code,
    reason = "loading a driver and launching a kernel are unsafe"
)]

use crate::compiled::Compiled;
use crate::timing::method;
use crate::{Backend, Error, Job, KernelFault, Launch};
use actlow_codegen::Module;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaGraph, CudaSlice, CudaStream, DriverError, LaunchConfig,
    PushKernelArg, sys,
};
use cudarc::nvrtc::Ptx;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) struct Gpu {
    pub(crate) name: String,
    /// 90 for `sm_90`.
    pub(crate) arch: u32,
    memory_bytes: u64,
    cache_bytes: u64,
    context: Arc<CudaContext>,
}

/// Runs one module. Each call has a stream and buffers of its own.
struct Host {
    gpu: Gpu,
    functions: Compiled<CudaFunction>,
}

fn explain(error: DriverError) -> String {
    match error.error_string() {
        Ok(text) => text.to_string_lossy().into_owned(),
        Err(_) => format!("{:?}", error.0),
    }
}

fn failure(error: DriverError) -> Error {
    Error::Device {
        device: "cuda",
        cause: explain(error),
    }
}

impl Gpu {
    pub(crate) fn open() -> Result<Self, Error> {
        // SAFETY: this runs the initialisers of NVIDIA's driver library, which ask nothing of the
        // process. It must come first, since every other call panics without that library.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::NoDevice(
                "there is no CUDA device: NVIDIA's driver is not installed".into(),
            ));
        }
        let context = CudaContext::new(0).map_err(|error| {
            Error::NoDevice(format!("there is no CUDA device: {}", explain(error)))
        })?;
        // SAFETY: the events only order uses of a buffer on several streams, and each buffer here is
        // made, used and freed on one. Waiting on them would also break the capture of a graph.
        unsafe { context.disable_event_tracking() };
        Self::describe(context).map_err(failure)
    }

    fn describe(context: Arc<CudaContext>) -> Result<Self, DriverError> {
        let (major, minor) = context.compute_capability()?;
        let cache = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
        Ok(Self {
            name: context.name()?,
            arch: (10 * major + minor).unsigned_abs(),
            memory_bytes: context.total_mem()? as u64,
            cache_bytes: context.attribute(cache)?.unsigned_abs().into(),
            context,
        })
    }

    pub(crate) fn host(&self) -> impl Backend + use<> {
        Host {
            gpu: self.clone(),
            functions: Compiled::new(),
        }
    }
}

/// A job with its kernels compiled, and a stream to run it on.
struct Session<'a> {
    module: &'a Module,
    job: &'a Job,
    /// One for each launch.
    functions: Vec<CudaFunction>,
    stream: Arc<CudaStream>,
}

impl Host {
    fn session<'a>(&self, module: &'a Module, job: &'a Job) -> Result<Session<'a>, DriverError> {
        let function = |launch: &Launch| self.function(module, launch.kernel);
        Ok(Session {
            module,
            job,
            functions: job
                .launches
                .iter()
                .map(function)
                .collect::<Result<_, _>>()?,
            stream: self.gpu.context.new_stream()?,
        })
    }

    fn function(&self, module: &Module, kernel: usize) -> Result<CudaFunction, DriverError> {
        self.functions.get(kernel, || {
            let text = Ptx::from_src(&module.sources[kernel]);
            let compiled = self.gpu.context.load_module(text)?;
            compiled.load_function(&module.manifest.kernels[kernel].name)
        })
    }

    fn run(&self, module: &Module, job: &mut Job) -> Result<(), DriverError> {
        let session = self.session(module, job)?;
        let buffers = session.upload()?;
        session.launch(&buffers)?;
        let stream = session.stream;
        for (on_device, on_host) in buffers.iter().zip(&mut job.buffers) {
            if on_host.is_result && !on_host.bytes.is_empty() {
                stream.memcpy_dtoh(on_device, &mut on_host.bytes)?;
            }
        }
        stream.synchronize()
    }
}

impl Session<'_> {
    fn upload(&self) -> Result<Vec<CudaSlice<u8>>, DriverError> {
        // The driver refuses to allocate nothing.
        let upload = |buffer: &crate::Buffer| match buffer.bytes.as_slice() {
            [] => self.stream.alloc_zeros(1),
            bytes => self.stream.clone_htod(bytes),
        };
        self.job.buffers.iter().map(upload).collect()
    }

    fn launch(&self, buffers: &[CudaSlice<u8>]) -> Result<(), DriverError> {
        for (launch, function) in self.job.launches.iter().zip(&self.functions) {
            let mut call = self.stream.launch_builder(function);
            for &index in &launch.buffers {
                call.arg(&buffers[index]);
            }
            for param in &launch.params {
                call.arg(param);
            }
            // The text itself declares its shared memory and the size of its clusters.
            let config = LaunchConfig {
                grid_dim: (launch.groups[0], launch.groups[1], 1),
                block_dim: (self.module.manifest.kernels[launch.kernel].threads, 1, 1),
                shared_mem_bytes: 0,
            };
            // SAFETY: the arguments are the ones that the kernel's manifest lists, in order. A kernel
            // keeps to its views, which were checked against the buffers, and those are freed on
            // this stream, so after it has finished.
            unsafe { call.launch(config) }?;
        }
        Ok(())
    }

    /// Records `runs` runs over `copies` in turn, to be replayed with no work on the host between.
    fn capture(
        &self,
        copies: &[Vec<CudaSlice<u8>>],
        runs: usize,
    ) -> Result<CudaGraph, DriverError> {
        self.stream.synchronize()?;
        self.stream
            .begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let mut turns = copies.iter().cycle().take(runs);
        let launched = turns.try_for_each(|buffers| self.launch(buffers));
        let graph = self.stream.end_capture(sys::CUgraphInstantiate_flags(0));
        launched?;
        graph?.ok_or(DriverError(
            sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
        ))
    }

    /// The microseconds that a replay of `graph` takes.
    fn measure(&self, graph: &CudaGraph) -> Result<f64, DriverError> {
        let timed = Some(sys::CUevent_flags::CU_EVENT_DEFAULT);
        // An untimed replay keeps the device busy while the host queues the timed one.
        graph.launch()?;
        let start = self.stream.record_event(timed)?;
        graph.launch()?;
        let end = self.stream.record_event(timed)?;
        Ok(f64::from(start.elapsed_ms(&end)?) * 1e3)
    }
}

impl Backend for Host {
    fn largest_buffer(&self) -> u64 {
        self.gpu.memory_bytes
    }

    fn execute(&self, module: &Module, job: &mut Job) -> Result<Vec<KernelFault>, Error> {
        self.run(module, job).map_err(failure)?;
        Ok(Vec::new())
    }

    fn time(&self, module: &Module, job: &Job) -> Result<Vec<f64>, Error> {
        let session = self.session(module, job).map_err(failure)?;
        let copies = (0..method::copies(job, self.gpu.cache_bytes)).map(|_| session.upload());
        let copies = copies.collect::<Result<Vec<_>, _>>().map_err(failure)?;
        let runs = method::runs(copies.len());
        let graph = session.capture(&copies, runs).map_err(failure)?;
        method::sample(runs, || session.measure(&graph).map_err(failure))
    }
}
