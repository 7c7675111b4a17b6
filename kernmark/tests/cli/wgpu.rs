use serde_json::Value;

use crate::support::*;

#[test]
fn saxpy_passes_on_both_backends_and_the_gpu_is_timed_by_its_own_clock() {
    let Some(_) = vendored("VK_DRIVER_FILES") else { return };
    let folder = Folder::new();
    let found = folder.json("run saxpy.toml --time 30ms", 0);
    assert_eq!(column(&found["results"], "verification"), "reference passed reference passed");
    assert_eq!(column(&found["comparisons"], "clock"), "host host");
    let gpu = &rows(&found)[3];
    assert_eq!(
        (gpu["time"]["clock"].as_str(), gpu["host_time"]["clock"].as_str()),
        (Some("device"), Some("host"))
    );
    assert_has(gpu["device"].as_str().unwrap(), "software");
    assert_eq!(backend(&folder.json("devices", 0), "wgpu")["devices"][0]["name"], gpu["device"]);
    let alone =
        folder.json(&format!("run saxpy.toml --backend wgpu --axis n=77 --cache cold {QUICK}"), 0);
    assert_eq!(column(&alone["results"], "verification"), "passed");
}

#[test]
fn every_example_is_right_at_its_own_size_and_at_an_awkward_one() {
    let Some(_) = vendored("VK_DRIVER_FILES") else { return };
    let folder = Folder::new();
    folder.link("examples", example(""));
    let awkward = [
        ("matmul", "n=1,263"),
        ("reduction", "n=1,1001"),
        ("softmax", "rows=3,columns=1,77"),
        ("stencil", "n=1,2,19"),
        ("attention", "tokens=21,depth=5"),
    ];
    for (name, axes) in awkward {
        for axes in [String::new(), format!("--axis {axes}")] {
            let found = folder
                .json(&format!("run examples/{name}/{name}.toml {axes} --count 2 --warmup 0"), 0);
            // The softmax of one column is always 1, which proves nothing.
            let is_judged =
                |row: &Value| row["verification"] != "unverified" || row["axes"]["columns"] == 1;
            assert!(
                rows(&found).iter().all(|row| row["status"] == "ok" && is_judged(row)),
                "{found}"
            );
            assert_has(&column(&found["results"], "backend"), "wgpu");
        }
    }
    let found = folder.json(
        &format!("run examples/reduction/reduction.toml --variant tree --profile {QUICK}"),
        0,
    );
    assert_eq!(column(&rows(&found)[0]["layers"], "name"), "tree tree");
}

#[test]
fn a_bad_shader_or_launch_fails_alone_with_its_cause() {
    let Some(_) = vendored("VK_DRIVER_FILES") else { return };
    let folder = Folder::new();
    let ends = |file: &str, from, to, status, reason| {
        let original = folder.read(file);
        folder.edit(file, file, from, to);
        let found = folder.json(&format!("run saxpy.toml --axis n=1000 {QUICK}"), 1);
        assert_eq!(row(&found, "plain")["status"], "ok");
        assert_ended(&found, "gpu", status, reason);
        folder.write(file, original);
    };
    ends("saxpy.wgsl", "+ y[id.x]", "- y[id.x]", "wrong", "of `y` are wrong");
    ends("saxpy.wgsl", "scalars.a *", "scalars.b *", "failed", "saxpy.wgsl:10:");
    ends("saxpy.wgsl", "fn saxpy", "fn other", "failed", "one of: other");
    ends("saxpy.wgsl", "@binding(2)", "@binding(5)", "failed", "@binding(5)");
    ends("saxpy.toml", "size = [256]", "size = [64]", "failed", "@workgroup_size [256, 1, 1]");
    ends("saxpy.toml", "ceil_div(n, 256)", "n / 256", "wrong", "232 of 1000");
    ends("saxpy.toml", "ceil_div(n, 256)", "n * n", "failed", "past this device's");
    ends(
        "saxpy.toml",
        "wgsl\" }\nargs = [{ u32 = \"n\"",
        "wgsl\" }\nargs = [{ i32 = -1",
        "failed",
        "cannot hold -1",
    );
    ends("saxpy.toml", "launch = ", "# launch = ", "failed", "no grid");
}

#[test]
fn a_buffer_past_the_devices_limit_is_skipped() {
    let Some(_) = vendored("VK_DRIVER_FILES") else { return };
    let folder = Folder::new();
    let limit = backend(&folder.json("devices", 0), "wgpu")["devices"][0]["max_buffer_bytes"]
        .as_u64()
        .unwrap();
    let found =
        folder.json(&format!("run saxpy.toml --backend wgpu --axis n={}", limit / 4 + 1), 1);
    assert_ended(&found, "gpu", "skipped", "this device's limit");
}

#[test]
fn with_no_driver_the_gpu_is_skipped_unless_it_was_asked_for() {
    let (folder, no_driver) =
        (Folder::new(), "VK_DRIVER_FILES=none.json VK_ICD_FILENAMES=none.json");
    let found = folder.json(&format!("{no_driver} run saxpy.toml --axis n=10 {QUICK}"), 0);
    assert_ended(&found, "gpu", "skipped", "install");
    let found = folder
        .json(&format!("{no_driver} run saxpy.toml --axis n=10 --backend cpu-ref,wgpu {QUICK}"), 1);
    assert_eq!(row(&found, "plain")["status"], "ok");
    assert_has(
        backend(&folder.json(&format!("{no_driver} devices"), 0), "wgpu")["reason"]
            .as_str()
            .unwrap(),
        "lavapipe",
    );
}
