//! The Arm Compute Library's example. `scripts/arm-check` provides that library.

use crate::support::*;

#[test]
fn the_graph_gives_the_answer_of_plain_code_and_packs_apart() {
    let folder = Folder::new();
    folder.link("acl", example("acl"));
    if cfg!(not(target_arch = "aarch64")) || vendored("KERNMARK_ACL").is_none() {
        let run = folder.json("COUNT=3 run acl/acl.toml --variant plain --warmup 0", 0);
        return assert_eq!(column(&run["results"], "verification"), "reference");
    }
    let run = folder.json("COUNT=3 run acl/acl.toml --warmup 0 --timeout 10min", 0);
    let graph = row(&run, "graph");
    assert_eq!(
        (graph["verification"].as_str(), &graph["time"]["iterations"]),
        (Some("passed"), &3.into())
    );
    assert!(graph["pack_ns"].as_f64() > Some(0.0));
}
