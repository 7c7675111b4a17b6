//! Fills and checks large buffers on the card, with the one kernel of `checks.cu`.

use std::cell::RefCell;

use kernmark_core::contents::{Bounds, Distribution, HeldAnswer, Pattern};
use kernmark_core::{Arg, Buffer, Context, ElementType, ErrorKind, Launch, Result, Scalar, Step};

use crate::kernel::Kernel;
use crate::memory::Guarded;
use crate::{Card, Compiler, Session};

/// A smaller buffer is copied to the host sooner than the kernel is compiled.
const LEAST_BYTES: usize = 1 << 20;

const GROUP_SIZE: u64 = 256;
const ELEMENTS_PER_THREAD: u64 = 4;
const MOST_GROUPS: u64 = 1 << 22;

/// So much of each fill is held against the host's values.
const WITNESS_BYTES: usize = 4 << 10;

/// In the order of the kernel's own list.
#[derive(Clone, Copy)]
enum Task {
    Fill,
    Holds,
    Matches,
    MatchesWritten,
    IsWritten,
}

/// The kernel's arguments that differ between tasks. `checks.cu` says what each means.
#[derive(Default)]
struct Details {
    answer: u64,
    distribution: u64,
    key: u64,
    a: u64,
    b: u64,
    planted: u64,
    special: u64,
}

/// A right answer that has been copied to a card.
struct Copy {
    card: Card,
    key: u64,
    address: u64,
}

thread_local! {
    /// The targets that share a worker share these too. Each is its maker's, who takes it out.
    static COPIES: RefCell<Vec<Copy>> = const { RefCell::new(Vec::new()) };
}

/// Whether a buffer is worth checking on the card, and of a type that the kernel knows.
pub fn can_check(buffer: &Buffer) -> bool {
    let is_fp8 = buffer.element.is_float() && buffer.element.size() == 1;
    buffer.byte_len() >= LEAST_BYTES && !is_fp8
}

pub struct Checks {
    kernel: Kernel,
    /// The address of the flag that a failing element sets.
    found: u64,
    /// The addresses of the copies that it has made.
    own_copies: Vec<u64>,
}

impl Checks {
    pub fn new(session: &mut Session, compiler: &dyn Compiler, cx: &Context) -> Result<Self> {
        let number = |element| Arg::Scalar(Scalar::new(element, 0));
        let mut step = Step::default();
        step.entry = "kernmark_checks".into();
        step.source.path = cx.scratch().join("checks.cu");
        step.source.text = include_str!("checks.cu").into();
        step.args = vec![Arg::Buffer(0); 3];
        step.args.push(number(ElementType::U64));
        step.args.extend([number(ElementType::U32); 4]);
        step.args.extend([number(ElementType::U64); 5]);
        let mut launch = Launch::default();
        launch.size = Some([GROUP_SIZE as u32, 1, 1]);
        step.launch = Some(launch);
        let found = session.allocate_aside(size_of::<u32>())?;
        Ok(Self {
            kernel: Kernel::load(session, compiler, &step, &[found], cx)?,
            found,
            own_copies: Vec::new(),
        })
    }

    /// The right answers come from the host's values, so a card that made others must not be used.
    pub fn fill(&mut self, session: &Session, buffer: &Guarded, pattern: &Pattern) -> Result<bool> {
        let Some(details) = describe(pattern) else { return Ok(false) };
        self.run(session, buffer, Task::Fill, &details)?;
        let mut witness = vec![0; WITNESS_BYTES.min(buffer.buffer.byte_len())];
        pattern.write(0, &mut witness);
        Ok(session.download(buffer.address, witness.len())? == witness)
    }

    pub fn holds(
        &mut self,
        session: &Session,
        buffer: &Guarded,
        pattern: &Pattern,
    ) -> Result<bool> {
        describe(pattern)
            .map_or(Ok(false), |details| self.run(session, buffer, Task::Holds, &details))
    }

    pub fn is_written(&mut self, session: &Session, buffer: &Guarded, poison: u64) -> Result<bool> {
        self.run(
            session,
            buffer,
            Task::IsWritten,
            &Details { special: poison, ..Details::default() },
        )
    }

    pub fn matches(
        &mut self,
        session: &mut Session,
        buffer: &Guarded,
        answer: HeldAnswer<'_>,
        bounds: Bounds,
    ) -> Result<bool> {
        if answer.bytes.len() != buffer.buffer.byte_len() {
            return Ok(false);
        }
        let address = match self.copy_of(session, answer) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(false),
            address => address?,
        };
        let details = Details {
            answer: address,
            a: bounds.rtol.to_bits(),
            b: bounds.atol.to_bits(),
            special: bounds.poison,
            ..Details::default()
        };
        let task = if bounds.skips_unwritten { Task::MatchesWritten } else { Task::Matches };
        self.run(session, buffer, task, &details)
    }

    fn copy_of(&mut self, session: &mut Session, answer: HeldAnswer<'_>) -> Result<u64> {
        let card = session.driver.card().clone();
        let is_wanted = |copy: &&Copy| copy.key == answer.key && copy.card == card;
        if let Some(address) =
            COPIES.with_borrow(|all| all.iter().find(is_wanted).map(|copy| copy.address))
        {
            return Ok(address);
        }
        let address = session.allocate_aside(answer.bytes.len())?;
        session.upload(address, answer.bytes)?;
        self.own_copies.push(address);
        COPIES.with_borrow_mut(|all| all.push(Copy { card, key: answer.key, address }));
        Ok(address)
    }

    /// Whether every element passed.
    fn run(
        &mut self,
        session: &Session,
        buffer: &Guarded,
        task: Task,
        details: &Details,
    ) -> Result<bool> {
        let element = buffer.buffer.element;
        let count = (buffer.buffer.byte_len() / element.size()) as u64;
        let groups = count.div_ceil(GROUP_SIZE * ELEMENTS_PER_THREAD).clamp(1, MOST_GROUPS);
        let Details { answer, distribution, key, a, b, planted, special } = *details;
        let (size, kind) = (element.size() as u64, kind_of(element));
        self.kernel.launch.groups = [groups as u32, 1, 1];
        self.kernel.set_values(&[
            self.found,
            buffer.address,
            answer,
            count,
            size,
            kind,
            task as u64,
            distribution,
            key,
            a,
            b,
            planted,
            special,
        ]);
        let none = 0_u32.to_le_bytes();
        session.upload(self.found, &none)?;
        self.kernel.queue(session)?;
        Ok(session.download(self.found, none.len())? == none)
    }
}

impl Drop for Checks {
    fn drop(&mut self) {
        // It fails only as the thread ends, when the list is gone too.
        let _ = COPIES.try_with(|all| {
            all.borrow_mut().retain(|copy| !self.own_copies.contains(&copy.address))
        });
    }
}

fn kind_of(element: ElementType) -> u64 {
    match element {
        ElementType::F16 => 1,
        ElementType::Bf16 => 2,
        ElementType::F32 => 3,
        ElementType::F64 => 4,
        _ => 0,
    }
}

/// `None` for a pattern that the kernel cannot make.
fn describe(pattern: &Pattern) -> Option<Details> {
    let (distribution, a, b) = match pattern.distribution {
        Distribution::Constant { bits } => (0, bits, 0),
        Distribution::Integers { first, count } => (1, first, count),
        _ if !pattern.element.is_float() => return None,
        Distribution::Uniform { low, high } => {
            (2, low.to_bits(), Distribution::step(low, high).to_bits())
        }
        Distribution::Normal { mean, deviation } => (3, mean.to_bits(), deviation.to_bits()),
        _ => return None,
    };
    let (planted, special) = pattern.planted.unwrap_or((u64::MAX, 0));
    Some(Details { answer: 0, distribution, key: pattern.key, a, b, planted, special })
}
