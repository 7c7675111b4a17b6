//! Builds a step into a compute pipeline with its bindings.

use kernmark_core::{Error, Result, Step};
use wgpu::BufferUsages;

use crate::device::Gpu;
use crate::shader::{Binding, Interface};

pub struct Kernel {
    pub entry: String,
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    groups: [u32; 3],
}

impl Kernel {
    pub fn new(
        gpu: &Gpu,
        step: &Step,
        interface: &Interface,
        buffers: &[wgpu::Buffer],
    ) -> Result<Self> {
        let place = format!("`{}` in {}", step.entry, step.source.path.display());
        let groups = step.launch.map(|launch| launch.groups).ok_or_else(|| {
            Error::invalid(format!(
                "{place} has no grid; give its step `launch = {{ groups = [...] }}`"
            ))
        })?;
        let limit = gpu.device.limits().max_compute_workgroups_per_dimension;
        if groups.iter().any(|count| *count > limit) {
            return Err(Error::invalid(format!(
                "{place} launches {groups:?} groups, past this device's {limit} an axis; use larger \
                 groups or a second axis"
            )));
        }

        let resource = |(number, binding): &(u32, Binding)| match binding {
            &Binding::Storage { buffer, read_only } => {
                (*number, buffers[buffer].clone(), wgpu::BufferBindingType::Storage { read_only })
            }
            Binding::Uniform(bytes) => {
                let usage = BufferUsages::UNIFORM | BufferUsages::COPY_DST;
                let block = gpu.buffer("scalars", bytes.len() as u64, usage);
                gpu.upload(&block, bytes);
                (*number, block, wgpu::BufferBindingType::Uniform)
            }
        };
        let resources: Vec<_> = interface.bindings.iter().map(resource).collect();
        let (mut slots, mut entries) = (Vec::new(), Vec::new());
        for &(binding, ref buffer, ty) in &resources {
            let ty =
                wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
            let visibility = wgpu::ShaderStages::COMPUTE;
            slots.push(wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None });
            entries.push(wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
        }

        let (device, label) = (&gpu.device, Some(&*step.entry));
        let layout = &device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &slots });
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label,
            layout,
            entries: &entries,
        });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(layout)],
            immediate_size: 0,
        });
        let source = wgpu::ShaderSource::Wgsl((*step.source.text).into());
        let constants: Vec<_> =
            interface.constants.iter().map(|(key, value)| (&**key, *value)).collect();
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
            entry_point: label,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &constants,
                ..Default::default()
            },
            cache: None,
        });
        gpu.check().map_err(|error| error.at(place))?;
        Ok(Self { entry: step.entry.clone(), pipeline, bindings, groups })
    }

    /// wgpu puts a barrier between dispatches that write one buffer, so steps and iterations
    /// never overlap.
    pub fn dispatch(&self, pass: &mut wgpu::ComputePass<'_>) {
        let [x, y, z] = self.groups;
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(x, y, z);
    }
}
