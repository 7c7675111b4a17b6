//! The process behind one worker of `kernmark.Judge`. Requests and replies are lines of JSON.

use std::io::BufRead;
use std::sync::atomic::Ordering;
use std::sync::mpsc;

use clap::Parser;
use kernmark_bench_harness::{Harness, Stay};
use kernmark_core::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::selection::catch_signals;
use super::{Console, Exit, console, run};

#[derive(Deserialize)]
struct Request {
    /// Those of `kernmark run`.
    arguments: Vec<String>,
    /// The text of a candidate that is no file.
    source: Option<String>,
    /// Whether that is a solution's JSON, and not Python.
    is_json: bool,
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Run {
    #[command(flatten)]
    args: run::Args,
}

/// It ends with its input, even during a run, so a caller that dies leaves nothing behind.
pub fn stay(harness: &Harness, console: &Console) -> Result<Exit> {
    catch_signals(harness)?;
    let (mut stay, (sender, requests)) = (Stay::new(harness)?, mpsc::channel());
    let stop = harness.stop_flag();
    std::thread::spawn(move || {
        let _ = std::io::stdin()
            .lock()
            .lines()
            .map_while(std::io::Result::ok)
            .try_for_each(|line| sender.send(line));
        stop.store(true, Ordering::Relaxed);
    });
    let stop = harness.stop_flag();
    while !stop.load(Ordering::Relaxed) {
        let Ok(line) = requests.recv_timeout(std::time::Duration::from_millis(200)) else {
            continue;
        };
        let reply = answer(&line, &mut stay, console)
            .unwrap_or_else(|error| json!({ "error": error.to_string() }));
        if !stop.load(Ordering::Relaxed) {
            console::to_stdout(|out| writeln!(out, "{reply}"))?;
        }
    }
    Ok(Exit::Success)
}

fn answer(line: &str, stay: &mut Stay<'_>, console: &Console) -> Result<Value> {
    let Request { mut arguments, source, is_json } =
        serde_json::from_str(line).map_err(|error| Error::invalid(error.to_string()))?;
    if let Some(source) = source {
        // It may read the folder that it is in, so that holds nothing else.
        let folder = stay.folder().join("submitted");
        let file = folder.join(if is_json { "candidate.json" } else { "candidate.py" });
        let written = std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&file, source));
        written.map_err(|error| {
            Error::unavailable(format!("cannot write {}: {error}", file.display()))
        })?;
        arguments.push(format!("--candidate={}", file.display()));
    }
    let first_line = |error: clap::Error| {
        Error::invalid(
            error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "),
        )
    };
    let (results, table) =
        run::run_staying(&Run::try_parse_from(arguments).map_err(first_line)?.args, stay, console)?;
    Ok(json!({ "results": results, "table": table }))
}
