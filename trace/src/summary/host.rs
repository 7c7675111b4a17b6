//! What each of the host's threads was in: its ranges, operators and calls, as they nest.

use foldhash::HashMap;
use kernmark_core::{Span, SpanKind};

use super::groups::{Nested, Seen};
use crate::ledger::Ledger;

/// Profilers round times to this, so a child may seem to end so much after its parent.
const ROUNDING_NS: u64 = 1000;

/// In place of a name's id, for work that was launched at a row's start.
const LAUNCH: u64 = u64::MAX;

/// What a row's span is.
const IS_CHOSEN: u64 = 1;
const IS_OPERATOR: u64 = 2;
const IS_STEP: u64 = 4;
const IS_CALL: u64 = 8;

/// Its target, process and id.
type Thread = (Option<String>, Option<u64>, Option<u64>);

#[derive(Default)]
pub(super) struct Host {
    /// The number of each.
    threads: HashMap<Thread, u64>,
    /// The thread, the start, the duration's complement so that parents come first, the name's id, and
    /// the flags or a launch's time on the device.
    rows: Ledger<5>,
    /// The thread, the start, the end and the device of each stretch that a device waited for a thread.
    waits: Ledger<4>,
    /// Whether any span is an operator or a range.
    has_frames: bool,
    /// The process of the first span.
    pub process: Option<u64>,
}

#[derive(Default)]
pub(super) struct Findings {
    /// By the name's id.
    pub nested: HashMap<u64, Nested>,
    /// How long each device waited while its thread was in a name, and in none of that one's children.
    pub waited_in: HashMap<(u64, u64), u64>,
    /// How many ranges and operators outlast the one that they begin in, and the names' ids of the first such pair.
    pub crossings: Option<(u64, [u64; 2])>,
}

impl Host {
    /// Returns the number of the span's thread, if it is the host's.
    pub fn add(&mut self, span: &Span, seen: Seen) -> Option<u64> {
        let kind = match span.kind {
            SpanKind::Api => IS_CALL,
            SpanKind::Operator => IS_OPERATOR,
            SpanKind::Range => 0,
            _ => return None,
        };
        let (known, start, next) = (&span.attributes, span.start_ns?, self.threads.len() as u64);
        let key = (known.target.clone(), known.process, known.thread);
        let thread = *self.threads.entry(key).or_insert(next);
        let flags =
            kind + u64::from(seen.is_chosen) * IS_CHOSEN + u64::from(seen.is_step) * IS_STEP;
        self.rows.push([thread, start, !span.duration_ns, seen.id, flags]);
        self.has_frames |= kind != IS_CALL;
        self.process = self.process.or(known.process);
        Some(thread)
    }

    /// Charges work on a device to all that its thread was in when it was launched.
    pub fn charge(&mut self, thread: u64, launch_ns: u64, duration_ns: u64) {
        if self.has_frames {
            self.rows.push([thread, launch_ns, !0, LAUNCH, duration_ns]);
        }
    }

    pub fn note_wait(&mut self, thread: u64, [start, end]: [u64; 2], device: u64) {
        self.waits.push([thread, start, end, device]);
    }

    pub fn finish(mut self) -> Findings {
        let (mut findings, mut waits) = (Findings::default(), self.waits.sorted().peekable());
        let mut rows = self.rows.sorted().peekable();
        while let Some(&[thread, ..]) = rows.peek() {
            let own = std::iter::from_fn(|| waits.next_if(|wait| wait[0] <= thread));
            let waits = own.filter(|wait| wait[0] == thread).collect();
            let mut stack =
                Stack { open: Vec::new(), now: 0, waits, passed: 0, findings: &mut findings };
            while let Some([_, start, duration, id, amount]) = rows.next_if(|row| row[0] == thread)
            {
                stack.close_up_to(start);
                match stack.open.last_mut() {
                    _ if id != LAUNCH => stack.push(start, !duration, id, amount),
                    Some(innermost) => innermost.device_ns += amount,
                    None => {}
                }
            }
            stack.close_up_to(u64::MAX);
        }
        findings
    }
}

/// A span that is open.
struct Frame {
    id: u64,
    flags: u64,
    duration_ns: u64,
    end: u64,
    self_ns: u64,
    device_ns: u64,
    children: u64,
    /// A first child of its own name, with its duration and its time on the device. Where that stays
    /// the only child, the two count as one, as they do for PyTorch.
    twin: Option<[u64; 2]>,
}

/// One thread, in order of time.
struct Stack<'a> {
    open: Vec<Frame>,
    now: u64,
    waits: Vec<[u64; 4]>,
    /// How many of the waits have ended.
    passed: usize,
    findings: &'a mut Findings,
}

impl Stack<'_> {
    fn push(&mut self, start: u64, duration_ns: u64, id: u64, flags: u64) {
        let end = start + duration_ns;
        if let Some(parent) = self.open.last_mut() {
            parent.children += 1;
            if end > parent.end + ROUNDING_NS && (parent.flags | flags) & IS_CALL == 0 {
                self.findings.crossings.get_or_insert((0, [parent.id, id])).0 += 1;
            }
            if let Some([duration_ns, device_ns]) = parent.twin.take() {
                self.findings.count(parent.id, duration_ns, device_ns);
            }
        }
        let (self_ns, device_ns, children, twin) = (0, 0, 0, None);
        self.open.push(Frame { id, flags, duration_ns, end, self_ns, device_ns, children, twin });
    }

    fn close_up_to(&mut self, time: u64) {
        while let Some(end) = self.open.last().map(|frame| frame.end).filter(|end| *end <= time) {
            self.advance(end);
            self.close();
        }
        self.advance(time);
    }

    /// Gives the time up to here to the innermost span.
    fn advance(&mut self, time: u64) {
        let (from, to) = (self.now, time.max(self.now));
        self.now = to;
        let Some(innermost) = self.open.last_mut() else { return };
        innermost.self_ns += to - from;
        while self.waits.get(self.passed).is_some_and(|wait| wait[2] <= from) {
            self.passed += 1;
        }
        let waits = self.waits[self.passed..].iter().take_while(|wait| wait[1] < to);
        for &[_, start, end, device] in waits.filter(|_| innermost.flags & IS_STEP == 0) {
            *self.findings.waited_in.entry((device, innermost.id)).or_default() +=
                end.min(to).saturating_sub(start.max(from));
        }
    }

    fn close(&mut self) {
        let Some(Frame { id, flags, duration_ns, self_ns, device_ns, .. }) = self.open.pop() else {
            return;
        };
        let parent = self.open.last_mut();
        let is_counted = flags & (IS_CHOSEN | IS_CALL) == IS_CHOSEN;
        let mut is_a_twin = false;
        if let Some(parent) = parent {
            parent.device_ns += device_ns;
            is_a_twin =
                is_counted && flags & IS_OPERATOR != 0 && parent.id == id && parent.children == 1;
            parent.twin = is_a_twin.then_some([duration_ns, device_ns]);
        }
        if is_counted {
            self.findings.nested.entry(id).or_default().self_ns += self_ns;
        }
        if is_counted && !is_a_twin {
            self.findings.count(id, duration_ns, device_ns);
        }
    }
}

impl Findings {
    fn count(&mut self, id: u64, duration_ns: u64, device_ns: u64) {
        let nested = self.nested.entry(id).or_default();
        nested.tally.add(duration_ns);
        nested.device_ns = nested.device_ns.saturating_add(device_ns);
    }
}
