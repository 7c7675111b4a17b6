//! Python functions on a card, with a stand-in for torch's.

use serde_json::Value;

use crate::standin;
use crate::support::*;

const FUNCTIONS: &str = "import torch, kernmark
from torch_card import launch
kernmark.inputs(lambda: torch.rand(16))
@kernmark.reference
def quick_launch(x): launch(6, host_us=8); return x + x
@kernmark.variant
def slow_launch(x): launch(3, host_us=25); return x + x
@kernmark.variant
def waits(x): launch(30); torch.cuda.synchronize(); return x + x
@kernmark.variant
def strays(x): launch(3); launch(300, stream=1); return x + x
";

const BRIEFLY: &str = "--time 20ms --warmup 5ms --values same";

fn folder() -> Option<Folder> {
    let folder = standin::install(with_frameworks()?);
    folder.write("torch_card.py", include_str!("../standin/torch_card.py"));
    folder.write("f.py", FUNCTIONS);
    Some(folder)
}

fn microseconds(ns: &Value) -> f64 {
    (ns.as_f64().unwrap() / 1e3).round()
}

#[test]
fn the_time_is_the_cards_and_the_launch_stands_beside_it() {
    let Some(folder) = folder() else { return };
    let line = format!("run f.py --variant quick_launch,slow_launch {BRIEFLY} --json r.json");
    let said = folder.kernmark(&line);
    let run: Value = serde_json::from_str(&folder.read("r.json")).unwrap();
    for (variant, kernel_us, host_us) in [("quick_launch", 6.0, 8.0), ("slow_launch", 3.0, 25.0)] {
        let row = row(&run, variant);
        assert_eq!(microseconds(&row["time"]["median_ns"]), kernel_us, "{}", said.out);
        assert!(microseconds(&row["launch_ns"]) >= host_us);
        assert!(row["time"]["batch"].as_u64() > Some(2));
    }
    assert_has(&said.out, "faster than quick_launch");
    assert_has(&said.out, "the host cannot keep the card fed: launching slow_launch takes");
}

#[test]
fn a_function_that_waits_or_strays_gets_no_gate_and_a_profile_shows_none() {
    let Some(folder) = folder() else { return };
    let run = folder.json(&format!("run f.py {QUICK} --profile"), 0);
    for (variant, mode, clock) in [
        ("slow_launch", "warm, single", "device"),
        ("waits", "warm, single, no gate", "device"),
        ("strays", "warm, single, no gate", "host"),
    ] {
        let row = row(&run, variant);
        assert_eq!([&row["mode"], &row["time"]["clock"]], [mode, clock], "{variant}");
        assert_eq!(warnings_of(&run, variant).contains("other-stream"), variant == "strays");
        assert_eq!(column(&row["layers"], "name"), "aten::add");
        assert_eq!(row["call_memory_bytes"], 512);
    }
}

#[test]
fn a_function_goes_into_a_graph_when_asked_and_if_it_only_queues() {
    let Some(folder) = folder() else { return };
    let line = format!("run f.py --variant slow_launch,waits {BRIEFLY} --set python.graphs=on");
    let run = folder.json(&line, 0);
    assert_has(row(&run, "slow_launch")["mode"].as_str().unwrap(), "graph replay of");
    assert_eq!(microseconds(&row(&run, "slow_launch")["time"]["median_ns"]), 3.0);
    assert_has(row(&run, "waits")["mode"].as_str().unwrap(), "no gate");
}

#[test]
fn a_cold_call_on_an_amd_card_follows_a_flush_of_its_infinity_cache() {
    let Some(folder) = folder() else { return };
    for (variables, mebibytes) in [("", 8), ("STANDIN_HIP=6.2.41133-dd7f95766", 512)] {
        folder.write("log", "");
        let options = format!("--variant quick_launch {QUICK} --cache cold");
        folder.json(&format!("STANDIN_LOG=log {variables} run f.py {options}"), 0);
        assert_has(&folder.read("log"), &format!("flush {}\n", mebibytes << 20));
    }
}

#[test]
fn functions_take_turns_where_the_card_cannot_hold_them_together() {
    let Some(folder) = folder() else { return };
    for (gigabytes, take_turns) in [(30, false), (40, true)] {
        let options = format!("--variant quick_launch,slow_launch {QUICK}");
        let run = folder.json(&format!("STANDIN_HELD={gigabytes}000000000 run f.py {options}"), 0);
        assert_eq!(warnings_of(&run, "slow_launch").contains("in-turn"), take_turns);
    }
}
