//! A WebGPU host, through wgpu.

use crate::compiled::Compiled;
use crate::timing::method;
use crate::{Backend, Error, Job, KernelFault, Launch};
use actlow_codegen::{Manifest, Module};
use std::sync::mpsc;
use wgpu::BufferUsages as Usage;

/// WebGPU does not tell the size of a cache. Few are larger than this.
const CACHE_BYTES: u64 = 64 << 20;

/// The widest element of a binding, which therefore holds at least this many bytes.
const GRANULE: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Gpu {
    pub(crate) name: String,
    /// The least size of its subgroups, if kernels are to use them unasked.
    pub(crate) subgroups: Option<u32>,
    device: wgpu::Device,
    queue: wgpu::Queue,
}

/// Runs one module.
struct Host {
    gpu: Gpu,
    pipelines: Compiled<wgpu::ComputePipeline>,
}

/// A launch with its buffers bound.
struct Bound {
    pipeline: wgpu::ComputePipeline,
    bind_group: u32,
    bindings: wgpu::BindGroup,
    groups: [u32; 2],
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::Device {
        device: "wgpu",
        cause: cause.to_string(),
    }
}

impl Gpu {
    pub(crate) fn open() -> Result<Self, Error> {
        let instance =
            wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let adapter = pollster::block_on(instance.request_adapter(&wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        }))
        .map_err(|_| Error::NoDevice("wgpu found no Vulkan, Metal or Direct3D 12 device".into()))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.features()
                & (wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::SUBGROUP),
            // Kernels keep to the defaults, but tensors may be as large as the adapter allows.
            required_limits: wgpu::Limits {
                max_buffer_size: adapter.limits().max_buffer_size,
                max_storage_buffer_binding_size: adapter.limits().max_storage_buffer_binding_size,
                ..Default::default()
            },
            ..Default::default()
        }))
        .map_err(failure)?;
        let info = adapter.get_info();
        Ok(Self {
            name: format!("{} on {}", info.name, info.backend),
            subgroups: None,
            device,
            queue,
        })
    }

    /// The least size of its subgroups.
    pub(crate) fn lanes(&self) -> Result<u32, Error> {
        if !self.has(wgpu::Features::SUBGROUP) {
            return Err(Error::NoDevice(format!("{} has no subgroups", self.name)));
        }
        Ok(self.device.adapter_info().subgroup_min_size)
    }

    fn has(&self, feature: wgpu::Features) -> bool {
        self.device.features().contains(feature)
    }

    /// Refuses kernels whose shuffles would reach beyond a subgroup.
    pub(crate) fn check_runs(&self, module: &Module) -> Result<(), Error> {
        match module.manifest.requires.lanes {
            Some(needs) if self.lanes()? < needs => Err(Error::NoDevice(format!(
                "the kernels need subgroups of {needs}, and those of {} may have {}",
                self.name,
                self.lanes()?
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) fn host(&self) -> impl Backend + use<> {
        Host {
            gpu: self.clone(),
            pipelines: Compiled::new(),
        }
    }

    /// Returns what wgpu objects to during `work`, at which it would otherwise panic.
    fn guarded<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        let scopes = [Validation, Internal, OutOfMemory].map(|it| self.device.push_error_scope(it));
        let outcome = work();
        let errors = scopes
            .into_iter()
            .rev()
            .map(|it| pollster::block_on(it.pop()));
        // Every scope must be popped, so this does not stop at the first error.
        errors
            .fold(None, Option::or)
            .map(failure)
            .map_or(outcome, Err)
    }

    fn buffer(&self, size: u64, usage: Usage) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    fn upload(&self, bytes: &[u8], usage: Usage) -> wgpu::Buffer {
        let size = bytes.len().max(1).next_multiple_of(GRANULE);
        let buffer = self.buffer(size as u64, usage | Usage::COPY_DST);
        self.queue.write_buffer(&buffer, 0, bytes);
        buffer
    }

    /// Waits for the queue, and fills `bytes` from the start of `buffer`.
    fn download(&self, buffer: &wgpu::Buffer, bytes: &mut [u8]) -> Result<(), Error> {
        let staging = self.buffer(buffer.size(), Usage::MAP_READ | Usage::COPY_DST);
        let (sender, mapped) = mpsc::channel();
        self.guarded(|| {
            self.submit(|encoder| encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, None));
            staging.map_async(wgpu::MapMode::Read, .., move |it| drop(sender.send(it)));
            Ok(())
        })?;
        let finished = self.device.poll(wgpu::PollType::wait_indefinitely());
        finished.map_err(failure)?;
        mapped.recv().map_err(failure)?.map_err(failure)?;
        bytes.copy_from_slice(&staging.get_mapped_range(..).map_err(failure)?[..bytes.len()]);
        Ok(())
    }

    fn submit(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        self.queue.submit([encoder.finish()]);
    }

    fn dispatch<'a>(
        &self,
        launches: impl IntoIterator<Item = &'a Bound>,
        timestamp_writes: Option<wgpu::ComputePassTimestampWrites<'_>>,
    ) {
        self.submit(|encoder| {
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                label: None,
                timestamp_writes,
            });
            for launch in launches {
                pass.set_pipeline(&launch.pipeline);
                pass.set_bind_group(launch.bind_group, &launch.bindings, &[]);
                pass.dispatch_workgroups(launch.groups[0], launch.groups[1], 1);
            }
        });
    }

    fn compile(&self, module: &Module, kernel: usize) -> wgpu::ComputePipeline {
        let (device, manifest) = (&self.device, &module.manifest);
        let label = Some(manifest.kernels[kernel].name.as_str());
        let layout = self.pipeline_layout(manifest, kernel);
        // naga has the built-ins, and refuses the directive that the standard asks for.
        let text = module.sources[kernel].replacen("enable subgroups;", "", 1);
        let source = wgpu::ShaderSource::Wgsl(text.into());
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: label,
            compilation_options: Default::default(),
            cache: None,
        })
    }

    /// A layout derived from the text would leave out a binding that the kernel never touches.
    fn pipeline_layout(&self, manifest: &Manifest, kernel: usize) -> wgpu::PipelineLayout {
        let (device, entry) = (&self.device, &manifest.kernels[kernel]);
        let label = Some(entry.name.as_str());
        let storage = wgpu::BufferBindingType::Storage { read_only: false };
        let kinds = std::iter::repeat_n(storage, entry.bindings.len());
        let kinds = kinds.chain([wgpu::BufferBindingType::Uniform]);
        let describe = |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty,
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries = &(manifest.first_binding..)
            .zip(kinds)
            .map(describe)
            .collect::<Vec<_>>();
        let group =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
        let mut groups = vec![None; manifest.bind_group as usize];
        groups.push(Some(&group));
        device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &groups,
            immediate_size: 0,
        })
    }
}

impl Host {
    /// Copies the job's memory to the device, and binds its launches to that copy.
    fn stage(&self, module: &Module, job: &Job) -> Result<(Vec<wgpu::Buffer>, Vec<Bound>), Error> {
        let upload =
            |it: &crate::Buffer| self.gpu.upload(&it.bytes, Usage::STORAGE | Usage::COPY_SRC);
        let buffers: Vec<_> = job.buffers.iter().map(upload).collect();
        let bind = |launch| self.bind(module, launch, &buffers);
        let launches = job.launches.iter().map(bind).collect::<Result<_, _>>()?;
        Ok((buffers, launches))
    }

    fn bind(
        &self,
        module: &Module,
        launch: &Launch,
        buffers: &[wgpu::Buffer],
    ) -> Result<Bound, Error> {
        let compile = || {
            self.gpu
                .guarded(|| Ok(self.gpu.compile(module, launch.kernel)))
        };
        let pipeline = self.pipelines.get(launch.kernel, compile)?;
        let params = self
            .gpu
            .upload(bytemuck::cast_slice(&launch.params), Usage::UNIFORM);
        let bound = launch.buffers.iter().map(|&index| &buffers[index]);
        let entries = (module.manifest.first_binding..).zip(bound.chain([&params]));
        let entries = entries.map(|(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        });
        let bindings = self
            .gpu
            .device
            .create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &pipeline.get_bind_group_layout(module.manifest.bind_group),
                entries: &entries.collect::<Vec<_>>(),
            });
        Ok(Bound {
            pipeline,
            bind_group: module.manifest.bind_group,
            bindings,
            groups: launch.groups,
        })
    }

    /// The microseconds that `launches` take together.
    fn measure<'a>(&self, launches: impl IntoIterator<Item = &'a Bound>) -> Result<f64, Error> {
        let gpu = &self.gpu;
        let query_set = &gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 2,
        });
        let stamps = wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        };
        gpu.dispatch(launches, Some(stamps));
        let mut ticks = [0_u64; 2];
        let resolved = gpu.buffer(
            size_of_val(&ticks) as u64,
            Usage::QUERY_RESOLVE | Usage::COPY_SRC,
        );
        gpu.submit(|encoder| encoder.resolve_query_set(query_set, 0..2, &resolved, 0));
        gpu.download(&resolved, bytemuck::bytes_of_mut(&mut ticks))?;
        let nanoseconds_a_tick = f64::from(gpu.queue.get_timestamp_period());
        Ok(ticks[1].saturating_sub(ticks[0]) as f64 * nanoseconds_a_tick / 1e3)
    }
}

impl Backend for Host {
    fn largest_buffer(&self) -> u64 {
        let limits = self.gpu.device.limits();
        (limits.max_storage_buffer_binding_size).min(limits.max_buffer_size)
    }

    fn execute(&self, module: &Module, job: &mut Job) -> Result<Vec<KernelFault>, Error> {
        let buffers = self.gpu.guarded(|| {
            let (buffers, launches) = self.stage(module, job)?;
            self.gpu.dispatch(&launches, None);
            Ok(buffers)
        })?;
        self.gpu.guarded(|| {
            for (on_device, on_host) in buffers.iter().zip(&mut job.buffers) {
                if on_host.is_result {
                    self.gpu.download(on_device, &mut on_host.bytes)?;
                }
            }
            Ok(Vec::new())
        })
    }

    fn time(&self, module: &Module, job: &Job) -> Result<Vec<f64>, Error> {
        if !self.gpu.has(wgpu::Features::TIMESTAMP_QUERY) {
            let name = &self.gpu.name;
            return Err(Error::NoDevice(format!("{name} has no timestamp queries")));
        }
        let copies = (0..method::copies(job, CACHE_BYTES)).map(|_| {
            let (_, launches) = self.stage(module, job)?;
            // Frees the staging memory of this copy before the next is made.
            self.gpu.queue.submit([]);
            Ok(launches)
        });
        let copies: Vec<_> = self.gpu.guarded(|| copies.collect())?;
        let runs = method::runs(copies.len());
        let launches = copies.iter().cycle().take(runs).flatten();
        method::sample(runs, || self.gpu.guarded(|| self.measure(launches.clone())))
    }
}
