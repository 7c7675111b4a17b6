//! What the HSA runtime says of its agents. The numbers are those of `hsa.h` and `hsa_ext_amd.h`.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};

use kernmark_core::text::quantity;
use kernmark_core::{Error, Result};
use kernmark_gpu_common::{Library, text_at};

const NAME: u32 = 0;
const WAVEFRONT_SIZE: u32 = 6;
const QUEUES_MAX: u32 = 12;
const QUEUE_MIN_SIZE: u32 = 13;
const QUEUE_MAX_SIZE: u32 = 14;
const DEVICE: u32 = 17;
const CACHE_SIZE: u32 = 18;
const ISA: u32 = 19;
const COMPUTE_UNIT_COUNT: u32 = 0xA002;
const BDFID: u32 = 0xA006;
const DOMAIN: u32 = 0xA00F;
const NUM_XCC: u32 = 0xA111;
const DEVICE_TYPE_GPU: u32 = 1;
const ISA_NAME: u32 = 1;
const POOL_SEGMENT: u32 = 0;
const POOL_SIZE: u32 = 2;

/// Agents, ISAs and pools are structs of one 64-bit handle, which are passed as that integer is.
type Visit = unsafe extern "C" fn(u64, *mut c_void) -> c_int;

/// A GPU agent.
pub struct Agent {
    /// Its PCI domain, bus and device, as `0000:c1:00`.
    pub pci: String,
    pub facts: BTreeMap<String, String>,
    /// The size of its largest pool of global memory.
    pub memory_bytes: Option<u64>,
}

struct Runtime(Library);

/// An attribute's value. None that is asked for here is longer.
struct Value([u64; 64]);

impl Value {
    fn bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    fn text(&self) -> String {
        CStr::from_bytes_until_nul(&self.bytes()).unwrap_or_default().to_string_lossy().into()
    }
}

unsafe extern "C" fn collect(handle: u64, all: *mut c_void) -> c_int {
    // SAFETY: both callers pass a vector of this type, which nothing else uses meanwhile.
    unsafe { &mut *all.cast::<Vec<u64>>() }.push(handle);
    0
}

pub fn agents() -> Result<Vec<Agent>> {
    let runtime =
        Runtime(crate::libraries::find(&["libhsa-runtime64.so.1", "libhsa-runtime64.so"])?);
    runtime.plain("hsa_init")?;
    let agents = runtime.gpus();
    runtime.plain("hsa_shut_down").and(agents)
}

impl Runtime {
    fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut text = std::ptr::null();
        // SAFETY: it has this type, and gives a static C string or leaves the pointer null.
        let text = unsafe {
            self.0.function::<unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int>(
                "hsa_status_string",
            )?(status, &mut text);
            text_at(text)
        };
        let name = text.split(':').next().unwrap_or_default();
        Err(Error::unavailable(format!("{call} failed with {name} ({status:#x})")))
    }

    fn plain(&self, call: &str) -> Result<()> {
        // SAFETY: `hsa_init` and `hsa_shut_down` take nothing.
        self.check(call, unsafe { self.0.function::<unsafe extern "C" fn() -> c_int>(call)?() })
    }

    fn info(&self, call: &str, handle: u64, attribute: u32) -> Result<Value> {
        let mut value = Value([0; 64]);
        // SAFETY: the `get_info` functions of agents, ISAs and pools have this type, and the value has room.
        let status = unsafe {
            self.0.function::<unsafe extern "C" fn(u64, u32, *mut u64) -> c_int>(call)?(
                handle,
                attribute,
                value.0.as_mut_ptr(),
            )
        };
        self.check(call, status).map(|()| value)
    }

    fn gpus(&self) -> Result<Vec<Agent>> {
        let (call, mut handles) = ("hsa_iterate_agents", Vec::<u64>::new());
        // SAFETY: it has this type, and calls `collect` with the vector before it returns.
        let status = unsafe {
            self.0.function::<unsafe extern "C" fn(Visit, *mut c_void) -> c_int>(call)?(
                collect,
                (&raw mut handles).cast(),
            )
        };
        self.check(call, status)?;
        handles.into_iter().filter_map(|agent| self.gpu(agent).transpose()).collect()
    }

    fn gpu(&self, agent: u64) -> Result<Option<Agent>> {
        let info = |attribute| self.info("hsa_agent_get_info", agent, attribute);
        let number = |attribute| info(attribute).map(|value| value.0[0] as u32);
        if number(DEVICE)? != DEVICE_TYPE_GPU {
            return Ok(None);
        }
        let caches = info(CACHE_SIZE)?.0;
        let largest =
            caches[..2].iter().flat_map(|pair| [*pair as u32, (*pair >> 32) as u32]).max();
        let pools = self.pools(agent)?;
        let global_pools = pools.iter().filter(|(segment, _)| *segment == "global");
        let memory_bytes = global_pools.map(|(_, bytes)| *bytes).max();
        let described =
            |(segment, bytes): &(&str, u64)| format!("{segment} {}", quantity(*bytes as f64, "B"));
        let facts = [
            ("architecture", info(NAME)?.text()),
            ("isa", self.info("hsa_isa_get_info_alt", info(ISA)?.0[0], ISA_NAME)?.text()),
            ("compute_units", number(COMPUTE_UNIT_COUNT)?.to_string()),
            // A runtime that lacks the attribute is older than any card with several.
            ("dies", number(NUM_XCC).unwrap_or(1).max(1).to_string()),
            ("wavefront", number(WAVEFRONT_SIZE)?.to_string()),
            (
                "queues",
                format!(
                    "{} of {} to {} packets",
                    number(QUEUES_MAX)?,
                    number(QUEUE_MIN_SIZE)?,
                    number(QUEUE_MAX_SIZE)?
                ),
            ),
            ("cache_bytes", largest.unwrap_or(0).to_string()),
            ("memory_pools", pools.iter().map(described).collect::<Vec<_>>().join(", ")),
        ];
        let place = number(BDFID)?;
        let pci =
            format!("{:04x}:{:02x}:{:02x}", number(DOMAIN)?, place >> 8 & 0xff, place >> 3 & 0x1f);
        let facts = facts.map(|(name, value)| (name.into(), value)).into();
        Ok(Some(Agent { pci, facts, memory_bytes }))
    }

    /// Each with its segment and its size.
    fn pools(&self, agent: u64) -> Result<Vec<(&'static str, u64)>> {
        let (call, mut pools) = ("hsa_amd_agent_iterate_memory_pools", Vec::<u64>::new());
        // SAFETY: it has this type, and calls `collect` with the vector before it returns.
        let status = unsafe {
            self.0.function::<unsafe extern "C" fn(u64, Visit, *mut c_void) -> c_int>(call)?(
                agent,
                collect,
                (&raw mut pools).cast(),
            )
        };
        self.check(call, status)?;
        let describe = |pool| {
            let number = |attribute| {
                self.info("hsa_amd_memory_pool_get_info", pool, attribute).map(|value| value.0[0])
            };
            let segment = ["global", "read-only", "private", "group"]
                .get(number(POOL_SEGMENT)? as usize)
                .unwrap_or(&"other");
            Ok((*segment, number(POOL_SIZE)?))
        };
        pools.into_iter().map(describe).collect()
    }
}
