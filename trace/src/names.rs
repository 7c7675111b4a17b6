//! What the names of kernels and calls say. Internal to kernmark's own crates.

use kernmark_core::{Direction, SpanKind};

/// A symbol as its source spells it, without the suffix of an AMD kernel descriptor.
pub fn demangle(name: &str) -> String {
    let name = name.trim_end_matches(" [clone .kd]").trim_end_matches(".kd");
    let demangled = || {
        let symbol = cpp_demangle::Symbol::new(name).ok()?;
        let mut text = Bounded(String::new());
        symbol.structured_demangle(&mut text, &Default::default()).ok()?;
        Some(text.0)
    };
    name.starts_with("_Z").then(demangled).flatten().unwrap_or_else(|| name.to_owned())
}

/// A short symbol can refer back to itself so often that it spells out to gigabytes.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 1 << 16 { Err(std::fmt::Error) } else { Ok(()) }
    }
}

/// A kernel's name without its return type, parameters and namespaces. Other names stay whole.
pub fn shorten(kind: SpanKind, name: &str) -> String {
    if kind != SpanKind::Dispatch {
        return name.to_owned();
    }
    let mut short = String::new();
    for piece in without_signature(name).split_inclusive("::") {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        match piece.strip_suffix("::").filter(|scope| scope.ends_with(is_word)) {
            Some(scope) => short.push_str(scope.trim_end_matches(is_word)),
            None => short.push_str(piece),
        }
    }
    if short.is_empty() { name.to_owned() } else { short }
}

fn without_signature(name: &str) -> String {
    let name = demangle(name).replace("(anonymous namespace)::", "").replace("<unnamed>::", "");
    let name = name.strip_prefix("void ").unwrap_or(&name);
    let mut depth = 0usize;
    let parameters = name.bytes().rposition(|byte| {
        depth = (depth + usize::from(byte == b')')).saturating_sub(usize::from(byte == b'('));
        depth == 0
    });
    match parameters.map(|at| name.split_at_checked(at)) {
        Some(Some((head, _)))
            if name.ends_with(')') && !head.is_empty() && !head.ends_with(' ') =>
        {
            head.to_owned()
        }
        _ => name.to_owned(),
    }
}

/// The name that all of PyTorch's steps are summed under.
pub(crate) const PROFILER_STEP: &str = "ProfilerStep*";

/// A range's name without the numbers that PyTorch gives each one.
pub(crate) fn pooled(kind: SpanKind, name: &str) -> &str {
    match kind {
        SpanKind::Range if name.starts_with("ProfilerStep#") => PROFILER_STEP,
        SpanKind::Range => {
            let marks = [", seq = ", ", op_id = ", ", stashed seq = "];
            &name[..marks.iter().filter_map(|mark| name.find(mark)).min().unwrap_or(name.len())]
        }
        _ => name,
    }
}

/// Whether a kernel is a collective of NCCL's, RCCL's or MSCCL's, or vLLM's own.
pub(crate) fn communicates(kernel: &str) -> bool {
    let name = shorten(SpanKind::Dispatch, kernel);
    ["nccl", "rccl", "msccl", "cross_device_reduce"].iter().any(|start| name.starts_with(start))
}

/// A spelling that is the same for the same thing under any vendor's profiler.
pub(crate) fn portable(kind: SpanKind, name: &str) -> String {
    match kind {
        SpanKind::Api => {
            let name = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
            let name = name.trim_end_matches("_v2").trim_end_matches("R0600");
            match ["cuda", "hip"].iter().find_map(|prefix| name.strip_prefix(prefix)) {
                Some("HostAlloc" | "MallocHost") => "gpuHostMalloc".into(),
                Some("FreeHost") => "gpuHostFree".into(),
                Some(call) => format!("gpu{call}"),
                None => name.into(),
            }
        }
        SpanKind::Allocation => if is_free(name) { "free" } else { "allocate" }.into(),
        SpanKind::Transfer => direction(name).map_or(name.into(), |way| way.to_string()),
        SpanKind::Fill => "fill".into(),
        SpanKind::Dispatch => plain_literals(&without_signature(name)),
        _ => name.into(),
    }
}

/// Demanglers differ in spaces and in how they write a template's values: `(int)4`, `4` and `4u`.
fn plain_literals(name: &str) -> String {
    let name = name.replace(' ', "").replace("(bool)0", "false").replace("(bool)1", "true");
    let plain = name.split_inclusive(['<', ',', '>']).flat_map(|piece| {
        let (value, mark) = piece.split_at(piece.trim_end_matches(['<', ',', '>']).len());
        let uncast = value.strip_prefix('(').and_then(|rest| Some(rest.split_once(')')?.1));
        let number = uncast.unwrap_or(value).trim_end_matches(['u', 'l']);
        [if number.parse::<i128>().is_ok() { number } else { value }, mark]
    });
    plain.collect()
}

/// The way that a copy goes, where its name tells.
pub(crate) fn direction(name: &str) -> Option<Direction> {
    let ways: [(_, &[&str]); 4] = [
        (Direction::HostToDevice, &["HtoD", "HOST_TO_DEVICE", "HostToDevice", "HtoA", "H2D"]),
        (Direction::DeviceToHost, &["DtoH", "DEVICE_TO_HOST", "DeviceToHost", "AtoH", "D2H"]),
        (
            Direction::DeviceToDevice,
            &["DtoD", "DEVICE_TO_DEVICE", "DeviceToDevice", "PtoP", "AtoA", "AtoD", "DtoA"],
        ),
        (Direction::HostToHost, &["HtoH", "HOST_TO_HOST", "HostToHost"]),
    ];
    let named = |spellings: &[&str]| spellings.iter().any(|spelling| name.contains(spelling));
    ways.into_iter().find(|(_, spellings)| named(spellings)).map(|(way, _)| way)
}

pub(crate) fn is_free(name: &str) -> bool {
    ["free", "Free", "FREE"].iter().any(|word| name.contains(word))
}

/// The interface that a call belongs to, by the prefix of its name.
pub(crate) fn family(call: &str) -> Option<&'static str> {
    let call = call.trim_start_matches('_');
    let is = |prefix: &str| {
        let rest = call.strip_prefix(prefix);
        rest.is_some_and(|rest| rest.starts_with(|c: char| c == '_' || c.is_ascii_uppercase()))
    };
    let plain = ["hsa", "hip", "cuda", "nccl", "cublas", "cudnn"].into_iter().find(|name| is(name));
    plain.or_else(|| is("cu").then_some("cuda-driver"))
}

/// Whether a call starts a kernel or a graph of them.
pub(crate) fn is_launch(call: &str) -> bool {
    matches!(family(call), Some("hip" | "cuda" | "cuda-driver"))
        && !call.starts_with('_')
        && call.contains("Launch")
        && ["Kernel", "GraphLaunch", "LaunchByPtr"].iter().any(|word| call.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_lose_their_signature_and_keep_what_tells_them_apart() {
        let cases = [
            ("_Z5scaleIfLi2EEvPT_i.kd", "scale<float, 2>"),
            ("mat_mult(float*, void (*)(int)) [clone .kd]", "mat_mult"),
            (
                "void at::(anonymous namespace)::map<4, at::Fill<float> >(int)",
                "map<4, Fill<float> >",
            ),
            ("compute (whole)", "compute (whole)"),
            ("_Znonsense", "_Znonsense"),
            ("größe", "größe"),
        ];
        for (name, short) in cases {
            assert_eq!(shorten(SpanKind::Dispatch, name), short);
        }
    }

    #[test]
    fn vendors_spell_one_kernel_alike_and_two_kernels_apart() {
        let spelled = |name| portable(SpanKind::Dispatch, name);
        let amd = spelled("void sum<float, 4u, true>(float const*) [clone .kd]");
        assert_eq!(amd, spelled("void sum<float, (unsigned int)4, (bool)1>(const T1 *)"));
        assert_ne!(amd, spelled("void sum<float, 8u, true>(float const*)"));
    }

    #[test]
    fn only_calls_that_start_kernels_are_launches() {
        let launches = ["cuLaunchKernelEx", "hipExtModuleLaunchKernel", "cudaGraphLaunch"];
        assert!(launches.into_iter().all(is_launch));
        assert!(
            !["cudaLaunchHostFunc", "hipKernelNameRef", "myLaunchKernel"]
                .into_iter()
                .any(is_launch)
        );
    }
}
