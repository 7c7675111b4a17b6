//! Buffers that are large enough to be shared out among cores, or to be checked on a card.

use std::process::Stdio;

use crate::support::*;

#[test]
fn one_wrong_element_or_changed_input_in_a_large_buffer_is_named() {
    let code = "K(plain) { EACH y[i] = 3 * x[i]; } K(rounded) { EACH y[i] = 3.00001f * x[i]; }
                K(one_off) { plain(n, x, y); y[n - 2] += 1; }
                K(meddles) { plain(n, x, y); ((float *)x)[4500000] = 7; }";
    let folder = Folder::new();
    folder.kernels("k", X_TO_Y, code, &["plain", "rounded", "one_off", "meddles"]);
    let found = folder.json("run k.toml --axis n=5000001 --count 1 --warmup 0 --values same", 1);
    assert_eq!(row(&found, "rounded")["verification"], "passed");
    assert_ended(
        &found,
        "one_off",
        "wrong",
        "1 of 5000001 elements of `y` are wrong; the worst, y[4999999]",
    );
    assert_ended(&found, "meddles", "wrong", "in 1 of its elements; x[4500000] is 7.0");
}

#[test]
fn too_little_memory_or_shared_memory_is_said_with_the_size_that_is_needed() {
    let folder = Folder::new();
    folder.kernels("k", X_TO_Y, "K(plain) { EACH y[i] = x[i]; }", &["plain"]);
    folder.edit("k.toml", "huge.toml", "['n']", "['n', 'n', 'n', 'n']");
    folder.refuses("run huge.toml", &["needs 8.000 TB of memory"]);
    let mut limited = folder.command_of("sh", "-c");
    limited.args([
        "ulimit -f 100; exec \"$0\" run k.toml --axis n=1000000",
        env!("CARGO_BIN_EXE_kernmark"),
    ]);
    let done = limited.output().unwrap();
    assert_eq!(done.status.code(), Some(2));
    assert_has(&String::from_utf8_lossy(&done.stderr), "needs 20.00 MB of shared memory");
}

#[test]
fn a_long_phase_is_named_and_the_shared_memory_has_no_file_that_a_kill_could_leave() {
    let code = r#"K(plain) { while (access("never", F_OK)) usleep(10000); }"#;
    let folder = Folder::new();
    folder.kernels("k", X_TO_Y, code, &["plain"]);
    folder.write("log", "");
    let mut command = folder.command("run k.toml --log-level info --log-file log");
    let mut run = command
        .env("TMPDIR", folder.path(""))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !folder.read("log").contains("k[n=1000]: getting the right answers") {
        assert_eq!(run.try_wait().unwrap(), None, "{}", folder.read("log"));
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    let open = std::fs::read_dir(format!("/proc/{}/fd", run.id())).unwrap();
    let files: Vec<_> = open.filter_map(|file| file.ok()?.path().read_link().ok()).collect();
    run.kill().and_then(|()| run.wait()).unwrap();
    assert!(files.contains(&"/memfd:kernmark (deleted)".into()), "{files:?}");
    assert!(files.iter().all(|file| !file.starts_with("/dev/shm")), "{files:?}");
}
