use crate::support::*;

#[test]
fn each_mistake_in_a_manifest_is_named_with_its_line() {
    let folder = Folder::new();
    for (from, to, parts) in [
        ("flops =", "flop =", ["bad.toml:9:", "unknown key `flop`; did you mean `flops`?"]),
        ("[buffers]", "[bufers]", ["bad.toml:14:", "did you mean `buffers`?"]),
        ("\"f32\"", "\"float\"", ["bad.toml:15:", "`f32`"]),
        ("role = \"in\", ", "", ["bad.toml:15:", "`role` is missing"]),
        ("uniform =", "unifrom =", ["bad.toml:15:", "did you mean `uniform`?"]),
        ("[-1, 1]", "[1, -1]", ["bad.toml:15:", "low to high"]),
        ("role = \"inout\"", "role = \"out\"", ["bad.toml:16:", "make it `inout`"]),
        ("schema = 1", "schema = 2\nnovelty = 1", ["bad.toml:1:", "upgrade"]),
        ("\"saxpy\"", "\"saxpy", ["bad.toml:2:", "string"]),
        ("\"saxpy\"", "“saxpy”", ["bad.toml:2:", "curly quote"]),
        ("schema = 1", "schema =\u{a0}1", ["bad.toml:1:", "special space"]),
        ("[1000, 1048576]", "[]", ["bad.toml:5:", "no values"]),
        ("[1000, 1048576]", "[0]", ["bad.toml:15:", "0 is less than 1 (at n=0)"]),
        ("\"12 * n\"", "\"12 * m\"", ["bad.toml:8:", "no axis `m`"]),
        ("\"12 * n\"", "\"12 n\"", ["bad.toml:8:", "expected an operator"]),
        (
            "reference = \"plain\"",
            "reference = \"plan\"",
            ["bad.toml:12:", "did you mean `plain`?"],
        ),
        ("[[variants.plain]]", "[variants.plain]", ["bad.toml:18:", "double brackets"]),
        ("\"saxpy.c\"", "\"absent.c\"", ["bad.toml:20:", "relative to the manifest"]),
        ("{ c = \"saxpy.c\" }", "'saxpy.c'", ["bad.toml:20:", "name the language"]),
        ("wgsl =", "wgls =", ["bad.toml:25:", "did you mean `wgsl`?"]),
        ("\"x\", \"y\"]", "\"x\", \"z\"]", ["bad.toml:21:", "no buffer `z`"]),
        ("{ u32 = \"n\" }", "\"n\"", ["bad.toml:21:", "give an axis a type"]),
        ("{ u32 = \"n\" }", "{ u8 = \"n\" }", ["bad.toml:21:", "1000 does not fit u8"]),
        ("entry = \"saxpy\"", "entry = \"a(); b\"", ["bad.toml:19:", "function's name"]),
    ] {
        folder.edit("saxpy.toml", "bad.toml", from, to);
        folder.refuses("run bad.toml", &parts);
    }
    folder.write("empty.toml", "");
    folder.refuses("run empty.toml", &["empty.toml", "nothing to run"]);
    folder.refuses("run absent.toml", &["cannot read absent.toml"]);
    folder.refuses("run saxpy.c", &["name a manifest (.toml)"]);
}

#[test]
fn sizes_and_sweeps_past_the_limits_are_refused_before_they_are_made() {
    let folder = Folder::new();
    for (shape, part) in [
        ("['n', 'n', 'n', 'n']", "overflows"),
        ("['n * n * n * n']", "overflows"),
        ("['n', 'n', 64]", "of memory"),
    ] {
        folder.edit("saxpy.toml", "big.toml", "[\"n\"]", shape);
        folder.refuses("run big.toml", &[part]);
    }
    let values = format!("{:?}", (1..=1000).collect::<Vec<_>>());
    folder.edit(
        "saxpy.toml",
        "big.toml",
        "[axes]",
        &format!("[axes]\na = {values}\nb = {values}\nc = {values}"),
    );
    folder.refuses("run big.toml", &["4000000000 targets", "limit of 100000"]);
    folder.link("endless.toml", "/dev/zero");
    folder.refuses("run endless.toml", &["limit of 16 MiB"]);
}

#[test]
fn bad_options_are_refused_with_a_remedy() {
    let folder = Folder::new();
    for (line, part) in [
        ("COUNT=abc run saxpy.toml", "COUNT=abc"),
        ("COUNT=0 run saxpy.toml", "from 1 to"),
        ("run saxpy.toml --count 99999999999", "from 1 to"),
        ("run saxpy.toml --time 2", "such as 2s"),
        ("run saxpy.toml --threads 0", "from 1 to"),
        ("run saxpy.toml --variant plian", "did you mean `plain`?"),
        ("run saxpy.toml --baseline plain@nowhere", "`plain@nowhere` is no target"),
        ("run saxpy.toml --backend cpuref", "`cpu-ref`"),
        ("run saxpy.toml --axis m=1", "`n`"),
        ("run saxpy.toml --axis n=1 --axis n=2", "set twice"),
        ("run saxpy.toml saxpy.toml", "given twice"),
        ("run saxpy.toml --json absent/out.json", "cannot write absent/out.json"),
        ("run saxpy.toml --json saxpy.toml", "would replace"),
        ("run --json faults.toml saxpy.toml", "would replace"),
        ("run saxpy.toml --json saxpy.c", "would replace"),
        ("run saxpy.toml --log-file saxpy.toml", "would be added to"),
        ("run saxpy.toml --count 3 --fail-on-regression", "no verdict"),
    ] {
        folder.refuses(line, &[part]);
    }
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let folder = Folder::new();
    let run = || {
        let found = folder.json(&format!("run saxpy.toml --backend cpu-ref {QUICK}"), 0);
        ["id", "status", "inputs"].map(|key| column(&found["results"], key))
    };
    let (clean, texts) = (run(), ["saxpy.toml", "saxpy.c"].map(|name| (name, folder.read(name))));
    let encodings: [fn(&str) -> Vec<u8>; 2] =
        [|text| text.into(), |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()];
    for encode in encodings {
        for (name, text) in &texts {
            folder.write(name, encode(&format!("\u{feff}{}", text.replace('\n', "\r\n"))));
        }
        assert_eq!(run(), clean);
    }
}

#[test]
fn a_temporary_folder_that_runs_no_code_is_named_as_the_cause() {
    let folder = Folder::new();
    folder.kernels("k", X_TO_Y, "K(copy) { EACH y[i] = x[i]; }", &["copy"]);
    // The mount is in a namespace of the script's own, and ends with it.
    let script = "mkdir noexec && mount -t tmpfs -o noexec none noexec && echo mounted && \
                  TMPDIR=$PWD/noexec \"$KERNMARK\" run k.toml --verify-only";
    folder.write("mount.sh", script);
    let mut command = folder.command_of("unshare", "--map-root-user --mount sh mount.sh");
    let done = command.env("KERNMARK", env!("CARGO_BIN_EXE_kernmark")).output();
    let said = done.map(|done| String::from_utf8(done.stdout).unwrap()).unwrap_or_default();
    if !said.starts_with("mounted") {
        return skip("this system lets no user mount a folder in a namespace");
    }
    assert_has(&said, "which is mounted noexec; set TMPDIR");
}
