//! A bare wgpu host. It launches from the manifest with its own names, binding numbers and buffers,
//! updates a tensor in place, and reads the status buffer to learn of a bad index.
//!
//!     cargo run --example wgpu_host

use actlow::manifest::{Dispatch, Slot, Status, View, Views};
use actlow::{Manifest, Options, Sizes, Target};
use wgpu::BufferUsages as Usage;
use wgpu::util::DeviceExt;

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const GRAPH: &str = "
input hidden: f32[tokens, 4] in [-1000, 1000]
input table: f32[3, 4] in [-10, 10]
input ids: i32[tokens]
output y = silu(hidden + embedding(ids, table))
";

const TABLE: [f32; 12] = [0., 0., 0., 0., 1., 1., 1., 1., -2., -2., -2., -2.];

/// The tensor `hidden` starts this many elements into the host's arena.
const OFFSET: u64 = 4;

fn main() -> Result<()> {
    let host = Host::new()?;
    let arena = [9., 9., 9., 9., 0., 1., 2., 500., 0., 1., 2., -500.];
    println!("{:?}", host.run(&arena, &[1, 2])?);
    if let Err(error) = host.run(&arena, &[1, 3]) {
        println!("{error}");
    }
    Ok(())
}

pub(crate) struct Host {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pub(crate) manifest: Manifest,
    pub(crate) sources: Vec<String>,
}

impl Host {
    pub(crate) fn new() -> Result<Self> {
        // Or, ahead of time, and then `Manifest::from_json`:
        // actlow lower --target wgsl --name mylib --bind-group 1 --first-binding 2 --in-place y=hidden
        let mut options = Options::default();
        options.name = "mylib".into();
        (options.bind_group, options.first_binding) = (1, 2);
        options.in_place.push(("y".into(), "hidden".into()));
        let lowered = actlow::lower_with(&actlow::text::parse(GRAPH)?, &Target::wgsl(), &options)?;

        let instance = wgpu::Instance::default();
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
        Ok(Self {
            device,
            queue,
            manifest: lowered.manifest,
            sources: lowered.sources,
        })
    }

    /// The arena, after `y` has replaced `hidden` in it.
    pub(crate) fn run(&self, arena: &[f32], ids: &[i32]) -> Result<Vec<f32>> {
        let sizes = Sizes::from([("tokens".into(), ids.len() as u64)]);
        let view = View {
            offset: OFFSET,
            row_stride: None,
        };
        let views = Views::from([(Slot::Input(0), view), (Slot::Output(0), view)]);
        let plan = self.manifest.plan(&sizes, &views)?;

        let inputs = [
            bytemuck::cast_slice(arena),
            bytemuck::cast_slice(&TABLE),
            bytemuck::cast_slice(ids),
        ];
        let inputs = inputs.map(|bytes| self.upload(bytes));
        let blank = |&bytes: &u64| self.upload(&vec![0; bytes as usize]);
        let scratch: Vec<_> = plan.scratch_bytes.iter().map(blank).collect();
        let status_bytes = self.manifest.status.as_ref().map_or(0, |it| it.bytes);
        let status = self.upload(&vec![Status::RESET; status_bytes as usize]);
        for dispatch in &plan.dispatches {
            self.launch(dispatch, |slot| match slot {
                Slot::Input(index) => &inputs[index],
                Slot::Output(_) => &inputs[0],
                Slot::Scratch(index) => &scratch[index],
                Slot::Status => &status,
                _ => unreachable!("this version of the manifest has no other slot"),
            });
        }

        if let Some((_, error)) = self.manifest.index_error(&sizes, &self.read(&status)?)? {
            return Err(error.into());
        }
        let bytes = self.read(&inputs[0])?;
        let words = bytes.as_chunks().0.iter().take(arena.len());
        Ok(words.map(|&word| f32::from_le_bytes(word)).collect())
    }

    /// A real host would keep each pipeline, and record all the launches in one pass.
    fn launch<'a>(&self, dispatch: &Dispatch, buffer_in: impl Fn(Slot) -> &'a wgpu::Buffer) {
        let (device, manifest) = (&self.device, &self.manifest);
        let kernel = &manifest.kernels[dispatch.kernel];
        let source = wgpu::ShaderSource::Wgsl((&self.sources[dispatch.kernel]).into());
        let label = Some(kernel.name.as_str());
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: label,
            compilation_options: Default::default(),
            cache: None,
        });
        let params = self.upload(bytemuck::cast_slice(&dispatch.params));
        let buffers = kernel
            .bindings
            .iter()
            .map(|it| buffer_in(it.slot).as_entire_binding());
        let resources = buffers.chain([params.as_entire_binding()]);
        let entries = (manifest.first_binding..).zip(resources);
        let entries = entries.map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label,
            layout: &pipeline.get_bind_group_layout(manifest.bind_group),
            entries: &entries.collect::<Vec<_>>(),
        });
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(manifest.bind_group, &group, &[]);
        pass.dispatch_workgroups(dispatch.groups[0], dispatch.groups[1], 1);
        drop(pass);
        self.queue.submit([encoder.finish()]);
    }

    /// A binding must hold at least one element, and the widest has 16 bytes.
    fn upload(&self, bytes: &[u8]) -> wgpu::Buffer {
        let mut padded = bytes.to_vec();
        padded.resize(bytes.len().max(1).next_multiple_of(16), 0);
        self.device
            .create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents: &padded,
                usage: Usage::STORAGE | Usage::UNIFORM | Usage::COPY_SRC,
            })
    }

    fn read(&self, buffer: &wgpu::Buffer) -> Result<Vec<u8>> {
        let staging = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: buffer.size(),
            usage: Usage::MAP_READ | Usage::COPY_DST,
            mapped_at_creation: false,
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, None);
        self.queue.submit([encoder.finish()]);
        staging.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(staging.get_mapped_range(..)?.to_vec())
    }
}
