//! Finds the values in JSON as profilers write it, which is not always JSON.
//!
//! PyTorch, ONNX Runtime and trtexec print names unescaped, and leave bare `nan` and `N/A`,
//! trailing commas and decimal commas. A strict parser would lose a whole trace to one of them.
//! Valid JSON reads as it does anywhere.

use std::borrow::Cow;
use std::ops::Range;

use crate::read::number;
use crate::read::values::{axes, text};

/// How deep arrays and objects may nest within a record.
pub(super) const DEPTH_LIMIT: usize = 128;

/// Why a scan did not finish.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stop {
    /// The bytes at hand ran out.
    Short,
    TooDeep,
    Malformed,
}

pub(super) type Scan<T> = Result<T, Stop>;

pub(super) struct Cursor<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
}

/// Where an object's keys and values lie.
pub(super) type Members = Vec<(Range<usize>, Range<usize>)>;

impl Cursor<'_> {
    /// The next byte that is not white space, which stays unread.
    #[inline(always)]
    pub fn peek(&mut self) -> Scan<u8> {
        loop {
            // A crash can leave zeros where the end of the file should be: they count as space.
            match *self.bytes.get(self.at).ok_or(Stop::Short)? {
                ..=b' ' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Scan<()> {
        if self.peek()? != byte {
            return Err(Stop::Malformed);
        }
        self.at += 1;
        Ok(())
    }

    /// Moves to the next item of an array or object, or past its closing mark and says so.
    #[inline(always)]
    pub fn has_more(&mut self, close: u8) -> Scan<bool> {
        loop {
            let byte = self.peek()?;
            if byte != b',' {
                self.at += usize::from(byte == close);
                return Ok(byte != close);
            }
            self.at += 1;
        }
    }

    /// Reads `"key":` and gives the key without its quotes.
    #[inline(always)]
    pub fn key(&mut self) -> Scan<Range<usize>> {
        self.expect(b'"')?;
        let start = self.at;
        self.past_quote()?;
        let key = start..self.at - 1;
        self.expect(b':')?;
        Ok(key)
    }

    /// Moves past the next quote that is not escaped, eight bytes at a time.
    #[inline(always)]
    fn past_quote(&mut self) -> Scan<()> {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        loop {
            let rest = self.bytes.get(self.at..).ok_or(Stop::Short)?;
            if let Some(word) = rest.first_chunk() {
                // Subtracting one sets the top bit of a byte that was zero. A borrow can only
                // mark bytes after the first true one.
                let word = u64::from_le_bytes(*word);
                let marks = |byte: u8| {
                    let differences = word ^ (ONES * u64::from(byte));
                    differences.wrapping_sub(ONES) & !differences & (ONES << 7)
                };
                let found = marks(b'"') | marks(b'\\');
                if found == 0 {
                    self.at += 8;
                    continue;
                }
                self.at += found.trailing_zeros() as usize / 8;
            }
            let byte = *self.bytes.get(self.at).ok_or(Stop::Short)?;
            self.at += 1 + usize::from(byte == b'\\');
            if byte == b'"' {
                return Ok(());
            }
        }
    }

    /// Reads a string. A quote ends it only where JSON could go on from there.
    #[inline(always)]
    fn string(&mut self, in_object: bool) -> Scan<()> {
        self.at += 1;
        self.past_quote()?;
        match self.bytes.get(self.at..) {
            Some([b',', b' ', b'"', ..] | [b',', b'"', ..]) => Ok(()),
            _ => self.rest_of_string(in_object),
        }
    }

    fn rest_of_string(&mut self, in_object: bool) -> Scan<()> {
        loop {
            let mut ahead = Cursor { ..*self };
            let is_end = match ahead.peek()? {
                b',' => !in_object || !ahead.has_more(b'}')? || ahead.peek()? == b'"',
                b'}' if in_object => ahead.closes()?,
                b']' if !in_object => ahead.closes()?,
                _ => false,
            };
            if is_end {
                return Ok(());
            }
            // No name runs over a line break, and reading on would swallow the next record.
            let from = self.at;
            let outcome = self.past_quote();
            if self.bytes[from..self.at.min(self.bytes.len())].contains(&b'\n') {
                self.at = from;
                return Err(Stop::Malformed);
            }
            outcome?;
        }
    }

    /// Whether the bracket here is followed by what may follow a value.
    fn closes(&mut self) -> Scan<bool> {
        self.at += 1;
        Ok(self.peek().map_or(true, |next| matches!(next, b',' | b'}' | b']' | b'{')))
    }

    /// Reads a number or any other bare word.
    #[inline(always)]
    fn word(&mut self, in_object: bool) -> Scan<()> {
        let start = self.at;
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::Short)? {
                b'0'..=b'9' => {}
                // In an object a key follows every comma, so one before a digit is a decimal mark.
                b',' if in_object
                    && self.bytes.get(self.at + 1).ok_or(Stop::Short)?.is_ascii_digit() => {}
                ..=b' ' | b',' | b'}' | b']' => break,
                b'"' | b':' | b'{' | b'[' => return Err(Stop::Malformed),
                _ => {}
            }
            self.at += 1;
        }
        if self.at == start { Err(Stop::Malformed) } else { Ok(()) }
    }

    /// Reads any value, and gives where it lies.
    #[inline(always)]
    pub fn value(&mut self, in_object: bool, depth: usize) -> Scan<Range<usize>> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => self.string(in_object)?,
            b'{' | b'[' => self.nested(first == b'{', depth + 1)?,
            _ => self.word(in_object)?,
        }
        Ok(start..self.at)
    }

    fn nested(&mut self, is_object: bool, depth: usize) -> Scan<()> {
        if depth > DEPTH_LIMIT {
            return Err(Stop::TooDeep);
        }
        self.at += 1;
        while self.has_more(if is_object { b'}' } else { b']' })? {
            if is_object {
                self.key()?;
            }
            self.value(is_object, depth)?;
        }
        Ok(())
    }

    /// Reads an object into its members, and those of its `args` if a place for them is given.
    pub fn object(&mut self, members: &mut Members, mut args: Option<&mut Members>) -> Scan<()> {
        self.expect(b'{')?;
        while self.has_more(b'}')? {
            let key = self.key()?;
            let value = match args.as_deref_mut() {
                Some(args) if &self.bytes[key.clone()] == b"args" && self.peek()? == b'{' => {
                    let start = self.at;
                    self.object(args, None)?;
                    start..self.at
                }
                _ => self.value(true, 1)?,
            };
            members.push((key, value));
        }
        Ok(())
    }
}

/// An object's members.
#[derive(Clone, Copy)]
pub(super) struct Object<'a> {
    pub bytes: &'a [u8],
    pub members: &'a Members,
}

impl<'a> Object<'a> {
    /// A member as it is written.
    #[inline(always)]
    pub fn raw(self, key: &str) -> Option<&'a [u8]> {
        let is_key =
            |at: &Range<usize>| at.len() == key.len() && &self.bytes[at.clone()] == key.as_bytes();
        self.members.iter().find(|(at, _)| is_key(at)).map(|(_, at)| &self.bytes[at.clone()])
    }

    /// A member without its quotes, since any number may be written as a string.
    #[inline(always)]
    pub fn bare(self, key: &str) -> Option<&'a [u8]> {
        self.raw(key).map(unquote)
    }

    #[inline(always)]
    pub fn text(self, key: &str) -> Option<Cow<'a, str>> {
        self.raw(key).filter(|raw| *raw != b"null").map(string)
    }

    #[inline(always)]
    pub fn integer(self, key: &str) -> Option<u64> {
        let bare = self.bare(key)?;
        number::integer(bare.strip_suffix(b".0").unwrap_or(bare))
    }

    /// A time in nanoseconds, from a unit of `10^places` of them.
    #[inline(always)]
    pub fn time(self, key: &str, places: u32) -> Option<u64> {
        number::scaled(self.bare(key)?, places)
    }

    /// A list of three numbers.
    pub fn axes(self, key: &str) -> Option<[u64; 3]> {
        let list = self.bare(key)?.strip_prefix(b"[")?.strip_suffix(b"]")?;
        let mut items = list
            .split(|byte| *byte == b',')
            .map(|item| number::scaled(unquote(item.trim_ascii()), 0));
        axes([items.next()?, items.next()?, items.next()?])
    }
}

#[inline(always)]
fn unquote(raw: &[u8]) -> &[u8] {
    if let [b'"', inside @ .., b'"'] = raw { inside } else { raw }
}

/// A string's text. One whose escapes are not JSON's was never escaped, and is taken as it is.
pub(super) fn string(raw: &[u8]) -> Cow<'_, str> {
    let unescaped = memchr::memchr(b'\\', raw).and_then(|_| serde_json::from_slice(raw).ok());
    unescaped.map_or_else(|| text(unquote(raw)), Cow::Owned)
}
