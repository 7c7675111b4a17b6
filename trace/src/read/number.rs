//! Numbers from text, exactly: a nanosecond timestamp does not fit in a float.

/// A run of decimal digits and nothing else.
#[inline]
pub(super) fn digits(text: &[u8]) -> Option<u64> {
    if !(1..20).contains(&text.len()) {
        return std::str::from_utf8(text).ok()?.parse().ok();
    }
    // So few digits cannot overflow, and they are nearly all that a trace holds.
    let (eights, rest) = text.as_chunks();
    let value =
        eights.iter().try_fold(0, |value, eight| Some(value * 100_000_000 + eight_digits(*eight)?));
    rest.iter().try_fold(value?, |value: u64, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| value * 10 + u64::from(digit))
    })
}

/// Joins neighbours within one word: digits into pairs, pairs into fours, fours into the whole.
#[inline]
fn eight_digits(text: [u8; 8]) -> Option<u64> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let digits = u64::from_le_bytes(text) ^ (ONES * 0x30);
    // Adding six carries into the high half of any byte over nine.
    if (digits | digits.wrapping_add(ONES * 6)) & (ONES * 0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

/// A decimal number, or a hexadecimal one after `0x`.
pub(super) fn integer(text: &[u8]) -> Option<u64> {
    match text {
        [b'0', b'x' | b'X', hex @ ..] => {
            u64::from_str_radix(std::str::from_utf8(hex).ok()?, 16).ok()
        }
        _ => digits(text),
    }
}

/// A decimal fraction times `10^places`, rounded. The mark may be a point or a comma.
pub(super) fn scaled(text: &[u8], places: u32) -> Option<u64> {
    let mark = text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len());
    let (whole, rest) = text.split_at(mark);
    let rest = rest.strip_prefix(b".").or(rest.strip_prefix(b",")).unwrap_or(rest);
    let (fraction, rest) = rest.split_at(rest.iter().take_while(|b| b.is_ascii_digit()).count());
    let exponent: i16 = match rest {
        [] => 0,
        [b'e' | b'E', exponent @ ..] => std::str::from_utf8(exponent).ok()?.parse().ok()?,
        _ => return None,
    };
    if exponent == 0 && fraction.len() <= places as usize {
        let part = digits(fraction).unwrap_or(0) * 10u64.pow(places - fraction.len() as u32);
        return digits(whole)?.checked_mul(10u64.pow(places))?.checked_add(part);
    }
    whole.first()?;
    let kept = whole.len() as i64 + i64::from(places) + i64::from(exponent);
    let Ok(kept) = usize::try_from(kept) else { return Some(0) };
    let mut all = whole.iter().chain(fraction).map(|byte| u64::from(byte - b'0'));
    let mut value = 0u64;
    for _ in 0..kept {
        let digit = all.next();
        // Any other value overflows within twenty more places, but zero would go on for thousands.
        if digit.is_none() && value == 0 {
            break;
        }
        value = value.checked_mul(10)?.checked_add(digit.unwrap_or(0))?;
    }
    value.checked_add(u64::from(all.next().is_some_and(|digit| digit >= 5)))
}

/// A whole number as a spreadsheet writes it back, or why it cannot be trusted.
pub(super) fn from_spreadsheet(cell: &str) -> Result<u64, &'static str> {
    const NOT_WHOLE: &str = "is not a whole number";
    let cell = cell.trim().trim_start_matches(['\'', '=', '+']).trim_matches('"');
    if let Some(value) = integer(cell.as_bytes()) {
        return Ok(value);
    }
    if let Some((mantissa, _)) = cell.split_once(['e', 'E']) {
        let value = scaled(cell.as_bytes(), 0).ok_or(NOT_WHOLE)?;
        let written = mantissa.bytes().filter(u8::is_ascii_digit).count();
        let rounded = "has been rounded, as spreadsheets do with long numbers, and its last digits \
                       are lost; use the file that the profiler wrote";
        return if written >= value.to_string().len() { Ok(value) } else { Err(rounded) };
    }
    let marks = [',', '.', ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}'];
    let mut groups: Vec<_> = cell.split(marks).collect();
    if let [first, "000"] = groups[..]
        && first.len() <= 3
        && cell.contains(['.', ','])
    {
        return Err("could be ones or thousands; save the file without separators or decimals");
    }
    let is_grouped =
        |groups: &[&str]| groups[0].len() <= 3 && groups[1..].iter().all(|g| g.len() == 3);
    // A last mark that differs from the first is the decimal one, whatever follows it.
    let marks_differ = cell.matches(marks).next() != cell.matches(marks).next_back();
    if groups.len() > 1 && (marks_differ || !is_grouped(&groups)) {
        groups
            .pop()
            .filter(|decimals| decimals.bytes().all(|byte| byte == b'0'))
            .ok_or(NOT_WHOLE)?;
    }
    let is_whole = groups.len() == 1 || is_grouped(&groups);
    digits(groups.concat().as_bytes()).filter(|_| is_whole).ok_or(NOT_WHOLE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_agree_with_the_standard_parser_for_any_byte_in_any_place() {
        for (place, byte) in (0..19).flat_map(|place| (0..=255).map(move |byte| (place, byte))) {
            let mut text = *b"9999999912345678901";
            text[place] = byte;
            let parsed = String::from_utf8_lossy(&text).parse().ok().filter(|_| byte != b'+');
            assert_eq!(digits(&text), parsed);
        }
    }

    #[test]
    fn fractions_are_scaled_exactly_and_rounded() {
        let nanoseconds = |text: &str| scaled(text.as_bytes(), 3);
        assert_eq!(nanoseconds("1695835542514261.001"), Some(1_695_835_542_514_261_001));
        let read = ["6.88", "6,88", "0.0005", "1.2e-2", "4E+2", "1e-9"].map(nanoseconds);
        assert_eq!(read, [6880, 6880, 1, 12, 400_000, 0].map(Some));
        assert_eq!(["", "-1", "nan", "1e99", "1,234,567", ".e1"].map(nanoseconds), [None; 6]);
    }

    #[test]
    fn spreadsheet_numbers_are_exact_or_refused() {
        for cell in [" 1234000 ", "1,234,000", "1.234.000,00", "1234000.000", "1.234000E+06"] {
            assert_eq!(from_spreadsheet(cell), Ok(1_234_000), "{cell}");
        }
        for cell in ["1.2E+15", "1,2E+15", "1.000", "12.5", "12,34,5", "-4", "soon"] {
            assert!(from_spreadsheet(cell).is_err(), "{cell}");
        }
    }
}
