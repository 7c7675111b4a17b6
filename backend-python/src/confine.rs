//! The rules that hold a candidate to its own files and processes. Its session takes them on before
//! any of its code runs.
//!
//! Landlock covers files, TCP, and other processes' memory and signals. Filters of seccomp cover what
//! it does not, and what would let a process run while its group is frozen.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use kernmark_core::script::Function;
use kernmark_core::{Context, Error, Program, Result};
use kernmark_host::{entries, folder_in};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::description::{own_folder, threads};
use crate::link::{Group, Link};
use crate::protocol as ask;

/// That of Linux 6.2. Before it, any file that can be read can be emptied.
const LEAST_ABI: ABI = ABI::V3;

const SYSTEM: [&str; 12] = [
    "/usr",
    "/lib",
    "/lib64",
    "/bin",
    "/sbin",
    "/etc",
    "/opt",
    "/proc",
    "/sys",
    "/nix",
    "/run/nvidia",
    "/var/lib/nvidia",
];

/// The variables that name a toolkit's root, and those that list folders of programs or libraries.
const ROOTS: [&str; 5] = ["CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"];
const LISTS: [&str; 6] = ["PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "CC", "CXX"];

/// How the names of the device files begin that it may use.
const DEVICES: [&str; 9] =
    ["null", "zero", "full", "random", "urandom", "nvidia", "kfd", "dri", "dxg"];

/// Those of `fcntl` that have the system send a signal later.
const F_SETSIG: i32 = 10;
const F_SETOWN_EX: i32 = 15;

/// System calls from this number on are x86-64's other set, which the filters do not list.
const X32_CALLS: u64 = 0x4000_0000;

fn refusal(why: impl Display) -> Error {
    Error::unavailable(format!(
        "this system cannot confine a candidate, which takes Landlock and Linux 6.2 ({why}); --no-confine runs it \
         with all your rights"
    ))
}

/// A link to a new session for a problem's function, which is confined if that is a candidate.
pub fn connect(
    function: &Function,
    program: &Program,
    cx: &Context,
    source: &mut Link,
) -> Result<Link> {
    let Some(candidate) = function.candidate.as_ref().filter(|_| cx.scripting().confines) else {
        return Link::open(program, cx, Group::Own);
    };
    let folder = own_folder(function, cx);
    std::fs::create_dir_all(&folder).map_err(|error| {
        Error::unavailable(format!("cannot make {}: {error}", folder.display()))
    })?;
    let mut readable = source.ask(ask::Libraries {})?;
    let beside = |file: &Path| file.canonicalize().ok()?.parent().map(PathBuf::from);
    readable.extend([&function.path, candidate].into_iter().filter_map(|file| beside(file)));

    readable.extend(function.suite.iter().flat_map(|suite| suite.files.clone()));

    let rules = Rules::new()?;
    let mut link = Link::open(program, cx, Group::Confined(rules.descriptor()?.as_fd()))?;
    let pid = link.process().map_or(0, |own| own.as_raw_pid());
    link.ask(ask::Confine {
        filters: rules.allow(pid, readable, &folder, threads(program).is_some())?,
    })?;
    Ok(link)
}

struct Rules {
    ruleset: RulesetCreated,
    /// Whether Landlock keeps its signals to itself.
    scopes_signals: bool,
}

impl Rules {
    /// They allow nothing yet.
    pub fn new() -> Result<Self> {
        let required = || {
            let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
            ruleset.handle_access(AccessFs::from_all(LEAST_ABI))
        };
        let scoped = required().and_then(|ruleset| ruleset.scope(Scope::from_all(ABI::V6)));
        let scopes_signals = scoped.is_ok();
        let ruleset = scoped.or_else(|_| required()).and_then(Ruleset::create).map_err(refusal)?;
        Ok(Self { ruleset, scopes_signals })
    }

    /// For the session. What is allowed later holds through it too.
    pub fn descriptor(&self) -> Result<OwnedFd> {
        Option::from(self.ruleset.try_clone().map_err(refusal)?)
            .ok_or_else(|| refusal("it made no ruleset"))
    }

    /// Lets the process with this id read the system's files and these, and write in one folder.
    /// Returns its filters.
    pub fn allow(
        self,
        pid: i32,
        readable: Vec<PathBuf>,
        own_folder: &Path,
        keeps_its_cores: bool,
    ) -> Result<Vec<Vec<u64>>> {
        let devices = DEVICES.iter().flat_map(|name| entries(Path::new("/dev"), name));
        // A card's driver names its threads through /proc.
        let writable = devices.chain([format!("/proc/{pid}/task").into()]);
        let read = AccessFs::from_read(LEAST_ABI);
        self.ruleset
            .add_rules(path_beneath_rules(readable.into_iter().chain(of_the_system()), read))
            .and_then(|own| {
                own.add_rules(path_beneath_rules(
                    writable,
                    read | AccessFs::WriteFile | AccessFs::Truncate,
                ))
            })
            .and_then(|own| {
                own.add_rules(path_beneath_rules([own_folder], AccessFs::from_all(LEAST_ABI)))
            })
            .map_err(refusal)?;
        // No filter can read the arguments of clone3, and the C library does without it.
        let absent = Calls::from([(libc::SYS_clone3, Vec::new())]);
        let refused = refused(pid, self.scopes_signals);
        let filters =
            [(refused, libc::EPERM), (absent, libc::ENOSYS), (ignored(keeps_its_cores), 0)];
        filters.into_iter().map(|(calls, errno)| compile(calls, errno).map_err(refusal)).collect()
    }
}

/// With the folders above those of programs, where compilers keep their headers.
fn of_the_system() -> Vec<PathBuf> {
    let listed = LISTS
        .into_iter()
        .filter_map(std::env::var_os)
        .flat_map(|list| Vec::from_iter(std::env::split_paths(&list)));
    let listed: Vec<_> = listed.filter(|path| path.is_absolute()).collect();
    let has_headers = |root: &&Path| {
        root.join("include").is_dir()
            && folder_in("HOME").is_none_or(|home| !home.starts_with(root))
    };
    let roots: Vec<_> = listed
        .iter()
        .filter_map(|path| path.parent())
        .filter(has_headers)
        .map(Path::to_owned)
        .collect();
    SYSTEM
        .into_iter()
        .map(PathBuf::from)
        .chain(ROOTS.into_iter().filter_map(folder_in))
        .chain(listed)
        .chain(roots)
        .collect()
}

/// A call matches if it meets all conditions of any one of its lists, or has no list.
type Calls = BTreeMap<libc::c_long, Vec<Vec<Condition>>>;

/// Of the argument with this index.
#[derive(Clone, Copy)]
enum Condition {
    Is(u8, i32),
    IsNot(u8, i32),
    EndsInByte(u8, i32),
}

/// The calls that fail.
fn refused(pid: i32, scopes_signals: bool) -> Calls {
    use Condition::{EndsInByte, Is, IsNot};
    // A socket of the user's, such as an agent's or this run's own, would do for it what it may not.
    let network = [libc::SYS_connect, libc::SYS_io_uring_setup];
    // Each of these can go on with a frozen process.
    let waking =
        [libc::SYS_timer_create, libc::SYS_mq_notify, libc::SYS_ptrace, libc::SYS_io_setup];
    // These have the system work while it is frozen, and so on the reference's clock.
    let meanwhile =
        [libc::SYS_timerfd_create, libc::SYS_perf_event_open, libc::SYS_bpf, libc::SYS_userfaultfd];
    // What these share lies outside any file, and would let two candidates work together.
    let sharing = [
        libc::SYS_shmget,
        libc::SYS_shmat,
        libc::SYS_shmctl,
        libc::SYS_semget,
        libc::SYS_semop,
        libc::SYS_semtimedop,
        libc::SYS_semctl,
        libc::SYS_msgget,
        libc::SYS_msgsnd,
        libc::SYS_msgrcv,
        libc::SYS_msgctl,
        libc::SYS_mq_open,
        libc::SYS_mq_unlink,
        libc::SYS_add_key,
        libc::SYS_request_key,
        libc::SYS_keyctl,
    ];
    let all = network.into_iter().chain(waking).chain(meanwhile).chain(sharing);
    let mut calls: Calls = all.map(|call| (call, Vec::new())).collect();
    // A datagram needs no connection to reach another program.
    let datagrams = [libc::SOCK_DGRAM, libc::SOCK_RAW]
        .map(|own| vec![Is(0, libc::AF_UNIX), EndsInByte(1, own)]);
    let others = [
        vec![IsNot(0, libc::AF_UNIX), IsNot(0, libc::AF_NETLINK)],
        vec![Is(0, libc::AF_NETLINK), Is(2, libc::NETLINK_USERSOCK)],
    ];
    calls.insert(libc::SYS_socket, [datagrams.clone(), others].concat());
    calls.insert(libc::SYS_socketpair, datagrams.into());
    calls.insert(
        libc::SYS_fcntl,
        [F_SETSIG, F_SETOWN_EX, libc::F_SETOWN].map(|command| vec![Is(1, command)]).into(),
    );
    calls.insert(libc::SYS_prctl, vec![vec![Is(0, libc::PR_SET_PDEATHSIG), Is(1, libc::SIGCONT)]]);
    // That byte is the signal that a child sends as it ends.
    calls.insert(libc::SYS_clone, vec![vec![EndsInByte(0, libc::SIGCONT)]]);
    calls.insert(libc::SYS_prlimit64, vec![vec![IsNot(0, 0)]]);
    // `Path.touch` makes a file only if setting its times to the present fails.
    calls.insert(libc::SYS_utimensat, vec![vec![IsNot(1, 0), Is(2, 0)]]);
    let senders = [
        (libc::SYS_kill, 1),
        (libc::SYS_tkill, 1),
        (libc::SYS_tgkill, 2),
        (libc::SYS_rt_sigqueueinfo, 1),
        (libc::SYS_rt_tgsigqueueinfo, 2),
        (libc::SYS_pidfd_send_signal, 1),
    ];
    for (call, signal) in senders {
        let mut lists = vec![vec![Is(signal, libc::SIGCONT)]];
        lists.extend((!scopes_signals).then(|| vec![IsNot(0, pid)]));
        calls.insert(call, lists);
    }
    calls
}

/// The calls that do nothing and succeed, since build tools make them.
fn ignored(keeps_its_cores: bool) -> Calls {
    let leaving = [libc::SYS_setsid, libc::SYS_setpgid];
    // These could slow the reference down.
    let scheduling = [
        libc::SYS_setpriority,
        libc::SYS_sched_setscheduler,
        libc::SYS_sched_setparam,
        libc::SYS_sched_setattr,
    ];
    // Landlock does not cover a file's mode, owner, times and extended attributes. The bare numbers are
    // those of fchmodat2, setxattrat, removexattrat and file_setattr.
    let attributes = [
        libc::SYS_fchmod,
        libc::SYS_fchmodat,
        libc::SYS_fchown,
        libc::SYS_fchownat,
        libc::SYS_setxattr,
        libc::SYS_lsetxattr,
        libc::SYS_fsetxattr,
        libc::SYS_removexattr,
        libc::SYS_lremovexattr,
        libc::SYS_fremovexattr,
        452,
        463,
        466,
        469,
    ];
    #[cfg(target_arch = "x86_64")]
    let older = [
        libc::SYS_chmod,
        libc::SYS_chown,
        libc::SYS_lchown,
        libc::SYS_utime,
        libc::SYS_utimes,
        libc::SYS_futimesat,
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let older = [];
    let all = leaving.into_iter().chain(scheduling).chain(attributes).chain(older);
    let mut calls: Calls = all.map(|call| (call, Vec::new())).collect();
    let of_others = Vec::from_iter((!keeps_its_cores).then(|| vec![Condition::IsNot(0, 0)]));
    calls.insert(libc::SYS_sched_setaffinity, of_others);
    calls
        .insert(libc::SYS_utimensat, vec![vec![Condition::Is(1, 0)], vec![Condition::IsNot(2, 0)]]);
    calls
}

/// The instructions of a filter under which these calls give this error number.
fn compile(calls: Calls, errno: i32) -> Result<Vec<u64>, seccompiler::BackendError> {
    let condition = |own: Condition| {
        let (index, operator, value) = match own {
            Condition::Is(index, value) => (index, SeccompCmpOp::Eq, value),
            Condition::IsNot(index, value) => (index, SeccompCmpOp::Ne, value),
            Condition::EndsInByte(index, value) => (index, SeccompCmpOp::MaskedEq(0xff), value),
        };
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, operator, value as u64)
    };
    let rule = |list: Vec<Condition>| {
        SeccompRule::new(list.into_iter().map(condition).collect::<Result<_, _>>()?)
    };
    let mut rules = BTreeMap::new();
    for (call, lists) in calls {
        rules.insert(call, lists.into_iter().map(rule).collect::<Result<_, _>>()?);
    }
    let matched = SeccompAction::Errno(errno as u32);
    let program = BpfProgram::try_from(SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        matched,
        std::env::consts::ARCH.try_into()?,
    )?)?;

    let instruction = |code: u32, if_true: u8, if_false: u8, value: u64| {
        u64::from(code) | u64::from(if_true) << 16 | u64::from(if_false) << 24 | value << 32
    };
    let refuse_x32 = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE, 0, 1, X32_CALLS),
        instruction(libc::BPF_RET, 0, 0, u64::from(libc::SECCOMP_RET_ERRNO) | libc::ENOSYS as u64),
    ];
    let own = program.iter().map(|own| instruction(own.code.into(), own.jt, own.jf, own.k.into()));
    Ok(refuse_x32.into_iter().chain(own).collect())
}
