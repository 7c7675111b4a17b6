//! Times a function on a card, as a launcher is timed.

use kernmark_core::launch::{self, LaunchTimer};
use kernmark_core::{Batch, Details, DeviceTimes, Program, Result};

use crate::link::Link;
use crate::protocol::{Capture, CardFacts, RunPart};

impl CardFacts {
    /// torch does not tell of the Infinity Cache, which lies behind the L2 of AMD's cards.
    pub fn flush_bytes(self) -> usize {
        launch::flush_bytes(if self.hip_version.is_some() { 0 } else { self.l2_bytes })
    }
}

pub struct Card {
    timer: LaunchTimer,
    wants_graphs: bool,
}

impl Card {
    pub fn new(facts: CardFacts, program: &Program) -> Result<Self> {
        let wants_graphs = program.switch("graphs")? == Some(true);
        Ok(Self { timer: LaunchTimer::new(facts.hip_version), wants_graphs })
    }

    pub fn classify(&mut self, link: &mut Link) -> Result<()> {
        if self.timer.is_classified() {
            return Ok(());
        }
        self.timer.classify(&mut |part| link.ask(RunPart { part }))
    }

    fn is_replayed(&self) -> bool {
        self.wants_graphs && self.timer.only_queues()
    }

    /// Has the session capture the graphs of a batch, if it is to be replayed.
    pub fn capture(&self, link: &mut Link, batch: Batch) -> Result<()> {
        if !self.is_replayed() || batch.iterations < 2 {
            return Ok(());
        }
        link.ask(Capture { sizes: Vec::from_iter(self.timer.part_sizes(batch)) })
    }

    pub fn run(&mut self, link: &mut Link, batch: Batch) -> Result<DeviceTimes> {
        self.timer.run(batch, &mut |part| link.ask(RunPart { part }))
    }

    pub fn describe(&self, details: &mut Details) {
        self.timer.describe(self.is_replayed(), details);
    }
}
