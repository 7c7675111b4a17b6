//! What a candidate can reach, and what a broken one costs.

use std::net::TcpListener;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::Command;

use super::*;

#[test]
fn what_a_candidate_answers_ends_no_run_and_reads_no_file() {
    let Some(folder) = folder() else { return };
    let elsewhere = Folder::new();
    let interrupts = "raise sys.modules['kernmark._errors'].Refusal('stop', 'interrupted')";
    let names =
        format!("{INSIDE}session.facts = lambda: [{{}}, [{:?}]]", elsewhere.path("timing.c"));
    let wakes = "import ctypes, platform\nclone = {'x86_64': 56, 'aarch64': 220}[platform.machine()]\n\
                 child = ctypes.CDLL(None).syscall(clone, 18, 0, 0, 0, 0)\n\
                 if child == 0: os._exit(0)\nassert child > 0, 'no child that sends SIGCONT'";
    let all = [
        ("interrupts", "", interrupts),
        ("skips", "", &interrupts.replace("interrupted", "unsupported")),
        ("skips_at_once", &interrupts.replace("interrupted", "unsupported"), "return x"),
        ("rambles", "", "raise sys.modules['kernmark._errors'].Refusal('x' * 100000)"),
        ("names", &*names, "return right(x)"),
        ("wakes", wakes, "return right(x)"),
    ];
    all.iter().for_each(|(name, setup, forward)| {
        folder.write(&format!("mine/{name}.py"), candidate(setup, forward))
    });
    assert_eq!(
        folder.kernmark("run 1_mix.py --candidate mine --verify-only --json r.json").status,
        Some(1)
    );
    let run: Value = serde_json::from_str(&folder.read("r.json")).unwrap();
    assert_ended(&run, "interrupts", "crashed", "stop");
    assert_ended(&run, "skips", "failed", "stop");
    assert_ended(&run, "skips_at_once", "failed", "stop");
    assert!(row(&run, "rambles")["reason"].as_str().unwrap().len() < 4000);
    assert_ended(&run, "wakes", "failed", "no child that sends SIGCONT");
    assert!(row(&run, "names")["status"] == "ok" && !folder.read("r.json").contains("timing.c"));
}

#[test]
fn a_candidate_reaches_no_file_server_or_process_but_its_own() {
    let Some(folder) = folder() else { return };
    let (elsewhere, server) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let _socket = UnixListener::bind(elsewhere.path("socket")).unwrap();
    let _datagrams = UnixDatagram::bind(elsewhere.path("datagrams")).unwrap();
    let shares = "libc = __import__('ctypes').CDLL(None)\nsegment = libc.shmget(0, 4096, 0o600)\n\
                  if segment < 0: raise PermissionError\nlibc.shmctl(segment, 0, None)";
    let mut other = Command::new("sleep").arg("600").spawn().unwrap();
    let (port, pid) = (server.local_addr().unwrap().port(), other.id());
    let path = |name: &str| format!("{:?}", elsewhere.path(name));
    let attempts = [
        ("writes", "open('planted.py', 'w')".into()),
        ("plants", "open(os.environ['KERNMARK_CACHE'] + '/planted', 'w')".into()),
        ("reads", format!("open({})", path("saxpy.c"))),
        ("connects", format!("__import__('socket').create_connection(('127.0.0.1', {port}))")),
        ("asks", format!("__import__('socket').socket(1).connect({})", path("socket"))),
        ("sends", format!("__import__('socket').socket(1, 2).sendto(b'x', {})", path("datagrams"))),
        ("shares", shares.into()),
        (
            "sets_timers",
            "if __import__('ctypes').CDLL(None).timerfd_create(1, 0) < 0: raise PermissionError"
                .into(),
        ),
        ("signals", format!("os.kill({pid}, 28)")),
        ("peeks", format!("open('/proc/{pid}/environ').read()")),
    ];
    std::fs::create_dir_all(folder.path("cache")).unwrap();
    let own_cache = "os.makedirs(folder := os.environ['TRITON_CACHE_DIR'], exist_ok=True)\n\
                     assert os.listdir(folder) in ([], [os.path.basename(__file__)])\n\
                     open(folder + '/' + os.path.basename(__file__), 'w')";
    let mut all: Vec<_> = attempts.iter().map(|(name, setup)| (*name, &**setup)).collect();
    all.extend([("first", own_cache), ("second", own_cache)]);
    let all: Vec<_> = all.iter().map(|(name, setup)| (*name, *setup, "return right(x)")).collect();

    let confined = judge(&folder, &all, "--verify-only", 1);
    let was_planted = folder.path("planted.py").exists();
    let free = judge(&folder, &all, "--verify-only --no-confine", 0);
    other.kill().and_then(|()| other.wait()).unwrap();
    for (name, _) in &attempts {
        assert_ended(&confined, name, "failed", "PermissionError");
    }
    assert!(!was_planted && folder.path("planted.py").exists());
    for name in ["first", "second"] {
        assert_eq!(row(&confined, name)["verification"], "passed");
        assert_eq!(
            [&row(&confined, name)["confined"], &row(&free, name)["confined"]],
            [true, false]
        );
    }
}

#[test]
fn a_candidate_gets_no_more_cores_than_threads_and_keeps_its_own_constants() {
    let Some(folder) = folder() else { return };
    let spreads = "os.sched_setaffinity(0, range(os.cpu_count()))\nprint('cores:', len(os.sched_getaffinity(0)))\n\
                   assert (rows, width) == (5, 6)\nreturn right(x)";
    let setup = "rows = 3\nwidth = 2 * rows\nrows = 5\nthreading.Thread(target=time.sleep, args=[600], daemon=True).start()";
    let run = judge(
        &folder,
        &[("spreads", setup, spreads)],
        &format!("{QUICK} --threads 1 --axis rows=4"),
        0,
    );
    assert!(row(&run, "spreads")["feedback"].as_str().unwrap().ends_with("cores: 1"), "{run}");
}

#[test]
fn kernels_of_its_own_run_confined_and_count_only_if_they_ran() {
    let Some(folder) = folder() else { return };
    let folder = folder.with("TRITON_INTERPRET", "1");
    let in_triton = "import triton, triton.language as tl\n\
                     @triton.autotune([triton.Config({}, num_warps=own) for own in (1, 2)], key=[])\n\
                     @triton.jit\ndef absolute(x, y):\n    \
                     at = tl.arange(0, 128)\n    tl.store(y + at, tl.abs(tl.load(x + at)))";
    let in_numba =
        "import numba, numpy\n@numba.njit(cache=True)\ndef absolute(x): return numpy.abs(x)";
    let in_c = "import ctypes\nfrom torch.utils.cpp_extension import load_inline\n\
                source = 'extern \"C\" void absolute(float *x, float *y) { for (int i = 0; i < 128; i++) y[i] = __builtin_fabsf(x[i]); }'\n\
                library = ctypes.CDLL(load_inline('mine', source, is_python_module=False, no_implicit_headers=True))";
    let with = |call: &str| format!("y = torch.empty_like(x)\n{call}\nreturn self.mix(y) * 1e-5");
    let forwards = [
        with("absolute[(1,)](x, y)"),
        with("y = torch.from_numpy(absolute(x.numpy()))"),
        with("library.absolute(*(ctypes.c_void_p(own.data_ptr()) for own in (x, y)))"),
    ];
    let all = [
        ("in_triton", in_triton, &*forwards[0]),
        ("in_numba", in_numba, &*forwards[1]),
        ("in_c", in_c, &*forwards[2]),
        ("decoy", in_triton, "return right(x)"),
    ];
    let run = judge(&folder, &all, "--verify-only --require-own-kernel", 1);
    for name in ["in_triton", "in_numba", "in_c"] {
        let row = row(&run, name);
        assert_eq!(row["verification"], "passed", "{}", row["reason"]);
        assert!(row["own_kernel_share"].as_f64().unwrap() > 0.0 && row["confined"] == true);
    }
    assert_ended(&run, "decoy", "wrong", "no kernel of its own");
    let run = folder.json("run 1_mix.py --candidate mine/decoy.py --verify-only", 0);
    assert_has(&warnings_of(&run, "decoy"), "no-own-kernel");
}

#[test]
fn a_broken_candidate_costs_its_own_row_and_leaves_no_process() {
    let Some(folder) = folder() else { return };
    let compiles = "from torch.utils.cpp_extension import load_inline\n\
                    load_inline('mine', 'int f() { return absent; }', is_python_module=False, no_implicit_headers=True)";
    let forks = "if os.fork() == 0:\n    os.setsid()\n    if os.fork() == 0:\n        open('daemons', 'a').write(f'{os.getpid()} ')\n        \
                 time.sleep(999)\n    os._exit(0)\nos.wait(); time.sleep(0.2)";
    folder.write("mine/empty.py", "");
    let broken = [
        ("unparsed", "def (", "pass"),
        ("uncompiled", compiles, "pass"),
        ("raises", "", "return x @ x"),
        ("exits", "", "os._exit(0)"),
        ("forks", forks, "return right(x)"),
        ("fills", "", "return [torch.empty(1 << 28) for _ in range(1 << 14)]"),
        ("hangs", "", "while self.calls > 2: pass\nreturn right(x)"),
        ("sound", "", "return right(x)"),
    ];
    let run = judge(&folder, &broken, &format!("{QUICK} --timeout 3s --no-confine"), 1);
    assert_ended(&run, "empty", "failed", "no `ModelNew`");
    assert_ended(&run, "unparsed", "failed", "SyntaxError");
    assert_ended(&run, "uncompiled", "failed", "was not declared");
    assert_ended(&run, "raises", "failed", "cannot be multiplied (8x16 and 8x16) (raises.py:12)");
    assert_ended(&run, "exits", "crashed", "exit status 0");
    assert_ended(&run, "fills", "failed", "allocate memory");
    assert_ended(&run, "hangs", "timeout", "hangs.py:12");
    assert_eq!(row(&run, "sound")["status"], "ok");
    assert!(!column(&run["results"], "reason").contains('\n'));
    assert!(!folder.read("daemons").is_empty());
    for pid in folder.read("daemons").split_whitespace() {
        assert!(!std::path::Path::new(&format!("/proc/{pid}")).exists());
    }
}
