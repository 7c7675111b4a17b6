//! Checks a step against what its WGSL declares. It needs no device.

use kernmark_core::codes::Code;
use kernmark_core::{
    Arg, Buffer, BufferId, ElementType, Error, ErrorKind, Result, Scalar, Step, Warning,
};
use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};
use wgpu::naga::{self, AddressSpace, Handle, Module, ScalarKind, StorageAccess, Type, TypeInner};

/// How a step's arguments reach its shader.
#[derive(Debug, Default)]
pub struct Interface {
    /// The bindings that the entry point uses, by number.
    pub bindings: Vec<(u32, Binding)>,
    /// The values of `override` constants, under the keys that wgpu knows them by.
    pub constants: Vec<(String, f64)>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, PartialEq)]
pub enum Binding {
    Storage { buffer: BufferId, read_only: bool },
    Uniform(Vec<u8>),
}

pub fn interface(step: &Step, buffers: &[Buffer]) -> Result<Interface> {
    let (text, path) = (&*step.source.text, step.source.path.display().to_string());
    let broken = |report: String| {
        Error::new(ErrorKind::Compile, format!("{path} does not compile:\n{}", report.trim_end()))
    };
    let module = naga::front::wgsl::parse_str(text)
        .map_err(|error| broken(error.emit_to_string_with_path(text, &path)))?;
    let info = (Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module))
        .map_err(|error| broken(error.emit_to_string_with_path(text, &path)))?;
    let mismatch = |message| Error::new(ErrorKind::Compile, format!("{path}: {message}"));

    let is_entry = |point: &naga::EntryPoint| {
        point.name == step.entry && point.stage == naga::ShaderStage::Compute
    };
    let Some(index) = module.entry_points.iter().position(is_entry) else {
        let names: Vec<_> = module.entry_points.iter().map(|point| &*point.name).collect();
        let (entry, names) = (&step.entry, names.join(", "));
        return Err(mismatch(format!(
            "no @compute function `{entry}`; set `entry` to one of: {names}"
        )));
    };
    let point = &module.entry_points[index];
    if let Some(size) = step.launch.and_then(|launch| launch.size)
        && point.workgroup_size_overrides.is_none()
        && size != point.workgroup_size
    {
        return Err(mismatch(format!(
            "`{}` has the @workgroup_size {:?}, but its `launch` says {size:?}; make them agree",
            step.entry, point.workgroup_size
        )));
    }

    let mut interface = Interface::default();
    for (handle, global) in module.global_variables.iter() {
        if let Some(place) = &global.binding
            && !info.get_entry_point(index)[handle].is_empty()
        {
            let name = global.name.as_deref().unwrap_or_default();
            let binding = bind(&module, global, place, step, buffers)
                .map_err(|why| mismatch(format!("`{name}` in `{}` {why}", step.entry)))?;
            interface.bindings.push((place.binding, binding));
        }
    }
    for (name, value) in &step.defines {
        match module.overrides.iter().find(|(_, constant)| constant.name.as_ref() == Some(name)) {
            Some((_, constant)) => {
                let key = constant.id.map_or(name.clone(), |id| id.to_string());
                interface.constants.push((key, value.element.decode(value.bits)));
            }
            None => interface.warnings.push(Warning::new(
                Code::UnusedDefine,
                format!(
                    "the define `{name}` changes nothing in {path}; declare `override {name}` there"
                ),
            )),
        }
    }
    Ok(interface)
}

fn bind(
    module: &Module,
    global: &naga::GlobalVariable,
    place: &naga::ResourceBinding,
    step: &Step,
    buffers: &[Buffer],
) -> Result<Binding, String> {
    let (mut ids, mut scalars) = (Vec::new(), Vec::new());
    for arg in &step.args {
        match *arg {
            Arg::Buffer(id) => ids.push(id),
            Arg::Scalar(scalar) => scalars.push(scalar),
        }
    }
    let number = place.binding as usize;
    match (place.group, global.space, ids.get(number)) {
        (0, AddressSpace::Storage { access }, Some(&buffer)) if buffer < buffers.len() => {
            Ok(Binding::Storage { buffer, read_only: !access.contains(StorageAccess::STORE) })
        }
        (0, AddressSpace::Uniform, None) if number == ids.len() => {
            uniform(module, global.ty, &scalars).map(Binding::Uniform)
        }
        (group, ..) => Err(format!(
            "is at @group({group}) @binding({number}), which does not fit the step's `args`: its \
             {count} buffers are storage bindings from 0 in group 0, and its scalars one uniform \
             block at binding {count}",
            count = ids.len()
        )),
    }
}

/// The uniform block that holds these scalars, each at its member's offset.
fn uniform(module: &Module, ty: Handle<Type>, scalars: &[Scalar]) -> Result<Vec<u8>, String> {
    let numbers = |padding| {
        let mut members = Vec::new();
        flatten(module, ty, 0, padding, &mut members).map(|()| members)
    };
    // Members named as padding stay zero, unless the step gives them values too.
    let members =
        (numbers(true).filter(|all| all.len() == scalars.len()).or_else(|| numbers(false)))
            .ok_or("may hold only numbers, vectors and structs of them")?;
    if members.len() != scalars.len() {
        let (members, scalars) = (members.len(), scalars.len());
        return Err(format!("holds {members} numbers, but the step's `args` has {scalars}"));
    }
    let mut block = vec![0; module.types[ty].inner.size(module.to_ctx()) as usize];
    for (index, ((offset, member), scalar)) in members.into_iter().zip(scalars).enumerate() {
        let (element, size) = (scalar.element, usize::from(member.width));
        let is_float = member.kind == ScalarKind::Float;
        if (is_float, size) != (element.is_float(), element.size()) || element == ElementType::Bf16
        {
            let kind = if is_float { "float" } else { "integer" };
            let (index, bits) = (index + 1, 8 * size);
            return Err(format!(
                "has a {bits}-bit {kind} as number {index}, but `args` gives {element}"
            ));
        }
        let value = element.decode(scalar.bits);
        let is_signed = element.integers().is_some_and(|values| *values.start() < 0);
        let has_top_bit = scalar.bits >> (8 * size - 1) & 1 == 1;
        if !is_float && has_top_bit && is_signed != (member.kind == ScalarKind::Sint) {
            return Err(format!("cannot hold {value} as number {}", index + 1));
        }
        block[offset..offset + size].copy_from_slice(&scalar.bits.to_le_bytes()[..size]);
    }
    Ok(block)
}

fn flatten(
    module: &Module,
    ty: Handle<Type>,
    offset: usize,
    padding: bool,
    out: &mut Vec<(usize, naga::Scalar)>,
) -> Option<()> {
    match module.types[ty].inner {
        TypeInner::Scalar(scalar) => out.push((offset, scalar)),
        TypeInner::Vector { size, scalar } => {
            let lanes = 0..size as usize;
            out.extend(lanes.map(|lane| (offset + lane * usize::from(scalar.width), scalar)));
        }
        TypeInner::Struct { ref members, .. } => {
            let is_padding = |name: &str| name.starts_with('_') || name.starts_with("pad");
            let is_wanted = |member: &&naga::StructMember| {
                padding || !member.name.as_deref().is_some_and(is_padding)
            };
            for member in members.iter().filter(is_wanted) {
                flatten(module, member.ty, offset + member.offset as usize, padding, out)?;
            }
        }
        _ => return None,
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use kernmark_core::Role;

    fn interface_of(scalars: &[ElementType], defines: &[&str]) -> Result<Interface> {
        let mut step = Step::default();
        step.entry = "main".into();
        step.source.text = "
            struct Scalars { n: u32, _pad: u32, scale: vec2<f32> }
            @id(7) override TILE: u32 = 1;
            @group(0) @binding(1) var<storage, read_write> y: array<f32>;
            @group(0) @binding(2) var<uniform> s: Scalars;
            @compute @workgroup_size(1) fn main() { y[s.n * TILE] = s.scale.y; }"
            .into();
        step.args = vec![Arg::Buffer(0), Arg::Buffer(0)];
        step.args.extend(scalars.iter().map(|&element| Arg::Scalar(Scalar::new(element, 9))));
        step.defines = defines
            .iter()
            .map(|name| (name.to_string(), Scalar::new(ElementType::I64, 4)))
            .collect();
        interface(&step, &[Buffer::new("y", ElementType::F32, vec![1], Role::Out)?])
    }

    #[test]
    fn scalars_land_at_their_members_offsets_and_defines_reach_overrides() {
        use ElementType::{F32, U32};
        let interface = interface_of(&[U32, F32, F32], &["TILE", "OTHER"]).unwrap();
        let block = vec![9, 0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 9, 0, 0, 0];
        let storage = Binding::Storage { buffer: 0, read_only: false };
        assert_eq!(interface.bindings, [(1, storage), (2, Binding::Uniform(block))]);
        assert_eq!(interface.constants, [("7".to_string(), 4.0)]);
        assert!(interface.warnings[0].message.contains("`OTHER`"));
    }

    #[test]
    fn scalars_of_another_type_or_number_are_refused() {
        use ElementType::{F32, U32};
        let message = |scalars| interface_of(scalars, &[]).unwrap_err().to_string();
        assert!(
            message(&[F32, U32, F32]).contains("32-bit integer as number 1, but `args` gives f32")
        );
        assert!(message(&[U32]).contains("holds 3 numbers"));
    }
}
