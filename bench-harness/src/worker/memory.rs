//! Fills a runner's buffers, and sees that its inputs stay as they were. Each is done where the
//! buffer lies if the runner allows that, and else through a copy on the host.

use std::sync::Arc;

use kernmark_core::contents::Pattern;
use kernmark_core::{Buffer, BufferId, Result, Role, Runner};

use super::contents::{Contents, Writes};
use super::preparer::Preparer;
use super::protocol::Fault;
use crate::shared::SharedMemory;
use crate::{buffers, machine};

/// Up to this size, caches may hold a buffer, so it matters by which way it was written.
const CACHED_BYTES: usize = 32 << 20;

pub struct Memory {
    pub buffers: Vec<Buffer>,
    pub shared: Arc<SharedMemory>,
    /// What each buffer was last filled with.
    written: Vec<Option<Contents>>,
    /// The inputs that a `pack` reads.
    packed: Vec<BufferId>,
    renewal: Writes,
    /// It makes the new values of the inputs that `renewal` then leaves out.
    pub preparer: Option<Preparer>,
    /// For contents on their way to a runner.
    staging: Vec<u8>,
}

/// The inputs as the timed loop sees them.
pub struct LoopValues {
    /// Those that no iteration changes.
    unchanged: Writes,
    /// The others, as the iterations so far have left them.
    changed: Vec<(BufferId, Vec<u8>)>,
}

impl Memory {
    pub fn new(
        program: &kernmark_core::Program,
        renewal: Writes,
        shared: Arc<SharedMemory>,
    ) -> Self {
        let (buffers, packed) = (program.buffers.clone(), program.body.packed_inputs());
        let written = vec![None; buffers.len()];
        Self { written, buffers, packed, shared, renewal, preparer: None, staging: Vec::new() }
    }

    /// Packs before it writes the inputs that no `pack` says it reads, so one that does read them is wrong.
    pub fn write_all(&mut self, runner: &mut dyn Runner, writes: &Writes) -> Result<()> {
        let is_early = |(id, _): &&(BufferId, Contents)| {
            self.packed.is_empty()
                || self.packed.contains(id)
                || self.buffers[*id].role == Role::Scratch
        };
        let (early, late): (Vec<_>, Vec<_>) = writes.iter().partition(is_early);
        let written = self.write_unless_held(runner, early)?;
        runner.pack(&written)?;
        self.write_unless_held(runner, late).map(drop)
    }

    /// Leaves out an input that holds its contents already, as the last check has seen. Returns the others.
    fn write_unless_held(
        &mut self,
        runner: &mut dyn Runner,
        writes: Vec<&(BufferId, Contents)>,
    ) -> Result<Vec<BufferId>> {
        let mut written = Vec::new();
        for (id, contents) in writes {
            let is_watched =
                self.buffers[*id].role == Role::In && !matches!(contents, Contents::Changed(..));
            if !is_watched || self.written[*id].as_ref() != Some(contents) {
                self.write(runner, *id, contents)?;
                written.push(*id);
            }
        }
        self.staging = Vec::new();
        Ok(written)
    }

    /// Writes values that this process has never seen, and restores the inputs that have none.
    pub fn renew(&mut self, runner: &mut dyn Runner) -> Result<()> {
        self.renew_with(runner, Self::write)
    }

    /// As [`Self::renew`], but leaves the caches as [`Self::put_back`] does.
    pub fn renew_for_probe(&mut self, runner: &mut dyn Runner) -> Result<()> {
        self.renew_with(runner, |memory, runner, id, contents| {
            let buffer = &memory.buffers[id];
            match contents {
                Contents::Pattern(pattern)
                    if buffer.is_output() && buffer.byte_len() <= CACHED_BYTES =>
                {
                    memory.write_through_host(runner, id, pattern)
                }
                Contents::Drawn(_) if buffer.byte_len() <= CACHED_BYTES => {
                    memory.write(runner, id, contents)?;
                    let drawn = runner.read(id)?;
                    runner.write(id, drawn.bytes())
                }
                _ => memory.write(runner, id, contents),
            }
        })
    }

    fn renew_with(
        &mut self,
        runner: &mut dyn Runner,
        write: impl Fn(&mut Self, &mut dyn Runner, BufferId, &Contents) -> Result<()>,
    ) -> Result<()> {
        if let Some(preparer) = &mut self.preparer {
            preparer.renew(runner, &self.shared)?;
            preparer.inputs().into_iter().for_each(|id| self.written[id] = None);
        }
        let mut renewal = std::mem::take(&mut self.renewal);
        let outcome = renewal.iter_mut().try_for_each(|(id, contents)| {
            contents.renew();
            write(self, runner, *id, contents)
        });
        self.renewal = renewal;
        outcome
    }

    /// What a renewal would replace.
    pub fn loop_values(&self, runner: &mut dyn Runner) -> Result<LoopValues> {
        let mut values = LoopValues { unchanged: Vec::new(), changed: Vec::new() };
        let prepared = self.preparer.iter().flat_map(Preparer::inputs);
        for id in self.renewal.iter().map(|(id, _)| *id).chain(prepared) {
            match &self.written[id] {
                Some(contents) if !self.buffers[id].is_output() => {
                    values.unchanged.push((id, contents.clone()))
                }
                _ => values.changed.push((id, runner.read(id)?.into_bytes())),
            }
        }
        Ok(values)
    }

    pub fn put_back(&mut self, runner: &mut dyn Runner, values: &LoopValues) -> Result<()> {
        // Just before the new values' iteration, `[prepare]` would disturb that one alone.
        if let Some(preparer) = &mut self.preparer {
            preparer.work_ahead(&self.shared)?;
        }
        // In the order of the buffers, as a renewal writes them.
        for id in 0..self.buffers.len() {
            self.draw_and_discard(runner, id)?;
            if let Some((_, contents)) = values.unchanged.iter().find(|(own, _)| *own == id) {
                self.write(runner, id, contents)?;
            } else if let Some((_, bytes)) = values.changed.iter().find(|(own, _)| *own == id) {
                self.generate_and_discard(id);
                runner.write(id, bytes)?;
            }
        }
        Ok(())
    }

    /// Generating a buffer takes time and pushes other data out of the caches. Were only new
    /// values to pay for that, an honest kernel would seem up to 1.6 times slower on them.
    fn generate_and_discard(&mut self, id: BufferId) {
        let length = self.buffers[id].byte_len();
        let renewal = self.renewal.iter().find(|(own, _)| *own == id);
        if let Some((_, Contents::Pattern(pattern))) = renewal
            && length <= CACHED_BYTES
        {
            self.staging.resize(length.max(self.staging.len()), 0);
            buffers::fill(&mut self.staging[..length], pattern);
        }
    }

    /// The same, for what the user's Python makes.
    fn draw_and_discard(&mut self, runner: &mut dyn Runner, id: BufferId) -> Result<()> {
        let renewal = self.renewal.iter().find(|(own, _)| *own == id);
        if let Some((_, drawn @ Contents::Drawn(_))) = renewal.cloned()
            && self.buffers[id].byte_len() <= CACHED_BYTES
        {
            self.write(runner, id, &drawn)?;
            runner.read(id)?;
        }
        Ok(())
    }

    fn write(&mut self, runner: &mut dyn Runner, id: BufferId, contents: &Contents) -> Result<()> {
        match contents {
            Contents::Stored(stored) => {
                runner.write(id, self.shared.map(stored)?.elements().bytes)?
            }
            Contents::Pattern(pattern) => self.write_pattern(runner, id, pattern)?,
            Contents::Drawn(seed) => runner.draw(id, *seed)?,
            Contents::Changed(..) => self.write_changed(runner, id, contents)?,
        }
        self.written[id] = Some(contents.clone());
        Ok(())
    }

    fn write_changed(
        &self,
        runner: &mut dyn Runner,
        id: BufferId,
        contents: &Contents,
    ) -> Result<()> {
        let buffer = &self.buffers[id];
        if let Some(bytes) = runner.host_memory(id) {
            return contents.write(buffer, &self.shared, 0, bytes);
        }
        let mut bytes = match contents.drawn_seed() {
            Some(seed) => runner.draw(id, seed).and_then(|()| runner.read(id))?.into_bytes(),
            None => vec![0; buffer.byte_len()],
        };
        contents.write(buffer, &self.shared, 0, &mut bytes)?;
        runner.write(id, &bytes)
    }

    fn write_pattern(
        &mut self,
        runner: &mut dyn Runner,
        id: BufferId,
        pattern: &Pattern,
    ) -> Result<()> {
        if let Some(bytes) = runner.host_memory(id) {
            if self.written[id].is_none() {
                machine::place_near_this_thread(bytes);
            }
            buffers::fill(bytes, pattern);
            return Ok(());
        }
        if let Some(device) = runner.device_checks(id)
            && device.fill(id, pattern)?
        {
            return Ok(());
        }
        self.write_through_host(runner, id, pattern)
    }

    fn write_through_host(
        &mut self,
        runner: &mut dyn Runner,
        id: BufferId,
        pattern: &Pattern,
    ) -> Result<()> {
        let length = self.buffers[id].byte_len();
        self.staging.resize(length.max(self.staging.len()), 0);
        buffers::fill(&mut self.staging[..length], pattern);
        runner.write(id, &self.staging[..length])
    }

    /// The first write outside a buffer or into an input.
    pub fn fault(&self, runner: &mut dyn Runner) -> Result<Option<Fault>> {
        if let Some(overrun) = runner.guards()?.into_iter().next() {
            return Ok(Some(Fault::Other(buffers::describe_overrun(&self.buffers, overrun))));
        }
        for (id, contents) in self.written.iter().enumerate() {
            if let Some(contents) = contents
                && self.buffers[id].role == Role::In
                && !matches!(contents, Contents::Drawn(_) | Contents::Changed(..))
                && let Some(change) = self.change_of(runner, id, contents)?
            {
                return Ok(Some(Fault::ChangedInput(change)));
            }
        }
        Ok(None)
    }

    fn change_of(
        &self,
        runner: &mut dyn Runner,
        id: BufferId,
        contents: &Contents,
    ) -> Result<Option<String>> {
        if let (Contents::Pattern(pattern), Some(device)) = (contents, runner.device_checks(id))
            && device.holds(id, pattern)?
        {
            return Ok(None);
        }
        let buffer = &self.buffers[id];
        with_elements(runner, id, buffer, |now| match contents {
            Contents::Stored(stored) => Ok(buffers::changed_input(
                buffer,
                self.shared.map(stored)?.elements().bytes,
                now.bytes,
            )),
            Contents::Drawn(_) | Contents::Changed(..) => Ok(None),
            Contents::Pattern(pattern) if buffers::holds(now.bytes, pattern) => Ok(None),
            Contents::Pattern(pattern) => {
                let mut before = vec![0; buffer.byte_len()];
                buffers::fill(&mut before, pattern);
                Ok(buffers::changed_input(buffer, &before, now.bytes))
            }
        })
    }
}

/// Lends a buffer's contents, with no copy where they lie in the host's memory.
pub fn with_elements<T>(
    runner: &mut dyn Runner,
    id: BufferId,
    buffer: &Buffer,
    look: impl FnOnce(buffers::Elements<'_>) -> Result<T>,
) -> Result<T> {
    match runner.host_memory(id) {
        Some(bytes) => {
            look(buffers::Elements { element: buffer.element, shape: &buffer.shape, bytes })
        }
        None => look((&runner.read(id)?).into()),
    }
}
