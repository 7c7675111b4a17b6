//! Keeps the error of a launch on HIP until it is asked for.
//!
//! Before ROCm 7, each call overwrites the last error, even with success. Most calls also return their
//! status, but `<<<>>>` and the launch macros drop it. So the linker sends the calls behind those, and
//! `hipGetLastError`, through the code here.

/// A function of HIP's, with the parameters and arguments that follow those which all launches have.
struct Launch {
    name: &'static str,
    more_parameters: &'static str,
    more_arguments: &'static str,
}

const LAUNCHES: [Launch; 3] = [
    Launch { name: "hipLaunchKernel", more_parameters: "", more_arguments: "" },
    // Under `-fgpu-default-stream=per-thread`.
    Launch { name: "hipLaunchKernel_spt", more_parameters: "", more_arguments: "" },
    Launch {
        name: "hipExtLaunchKernel",
        more_parameters: ", hipEvent_t start, hipEvent_t stop, int flags",
        more_arguments: ", start, stop, flags",
    },
];

const LAST_ERROR: &str = r#"
static thread_local hipError_t kernmark_launch_error = hipSuccess;
extern "C" hipError_t __real_hipGetLastError();
extern "C" hipError_t __wrap_hipGetLastError() {
  hipError_t last = __real_hipGetLastError();
  hipError_t kept = kernmark_launch_error;
  kernmark_launch_error = hipSuccess;
  return kept == hipSuccess ? last : kept;
}
"#;

impl Launch {
    fn code(&self) -> String {
        let Self { name, more_parameters, more_arguments } = self;
        let parameters = format!(
            "const void *kernel, dim3 grid, dim3 block, void **args, size_t shared, hipStream_t stream{more_parameters}"
        );
        format!(
            r#"extern "C" hipError_t __real_{name}({parameters});
extern "C" hipError_t __wrap_{name}({parameters}) {{
  hipError_t status = __real_{name}(kernel, grid, block, args, shared, stream{more_arguments});
  if (status != hipSuccess) kernmark_launch_error = status;
  return status;
}}
"#
        )
    }
}

/// What comes before the user's file.
pub fn code() -> String {
    LAUNCHES.iter().fold(LAST_ERROR.into(), |code, launch| code + &launch.code())
}

/// What a library that has this [`code`] is linked with.
pub fn linker_flags() -> impl Iterator<Item = String> {
    let names = LAUNCHES.iter().map(|launch| launch.name).chain(["hipGetLastError"]);
    names.map(|name| format!("-Wl,--wrap={name}"))
}
