//! What gcc and clang say of the loops that they did and did not vectorise.

use std::collections::BTreeSet;
use std::path::Path;

use kernmark_core::{Body, Program};
use kernmark_host::tokens::tokens;
use kernmark_results::{HotLine, LineText};

const OF_GCC: &[&str] = &["-fopt-info-vec-optimized-missed"];
const OF_CLANG: &[&str] =
    &["-Rpass=loop-vectorize", "-Rpass-missed=loop-vectorize", "-Rpass-analysis=loop-vectorize"];

/// A compiler repeats itself for each vector width that it tries.
const MOST_FOR_A_LINE: usize = 3;

/// The same program, with the flags that make its compiler talk. They change no code.
pub fn asked_of(mut program: Program, is_clang: bool) -> Program {
    let flags = if is_clang { OF_CLANG } else { OF_GCC };
    if let Body::Steps(steps) = &mut program.body {
        for step in steps {
            step.flags.extend(flags.iter().map(ToString::to_string));
        }
    }
    program
}

/// The remarks of a log on each hot line, and on those back to the head of its loop.
pub fn about(hot: &[HotLine], log: &str, source: &[LineText]) -> Vec<LineText> {
    let all: BTreeSet<_> = log.lines().filter_map(remark).collect();
    let mut kept = BTreeSet::new();
    for HotLine { file, line, .. } in hot {
        let before = source.iter().rev().filter(|own| own.file == *file && own.line <= *line);
        let head =
            before.into_iter().find(|own| starts_a_loop(&own.text)).map_or(*line, |own| own.line);
        // A compiler names a header as it was found, which may be from the manifest's folder.
        let is_here = |own: &&LineText| {
            (head..=*line).contains(&own.line) && Path::new(file).ends_with(&own.file)
        };
        let mut here: Vec<_> = all.iter().filter(is_here).collect();
        // It also tells of each way that it tried before one worked.
        if here.iter().any(|own| is_a_success(own)) {
            here.retain(|own| is_a_success(own));
        }
        for of_a_line in here.chunk_by(|a, b| a.line == b.line) {
            let some = of_a_line.iter().take(MOST_FOR_A_LINE);
            kept.extend(some.map(|own| LineText::new(file, own.line, &own.text)));
        }
    }
    kept.into_iter().collect()
}

fn is_a_success(remark: &LineText) -> bool {
    ["loop vectorized", "vectorized loop"].iter().any(|words| remark.text.starts_with(words))
}

fn starts_a_loop(line: &str) -> bool {
    tokens(line).iter().any(|token| ["for", "while", "do"].contains(&token.text))
}

/// From a line such as `k.c:5:3: missed: couldn't vectorize loop`.
fn remark(line: &str) -> Option<LineText> {
    let kinds = [": missed: ", ": optimized: ", ": remark: "];
    let (position, text) = kinds.iter().find_map(|kind| line.split_once(kind))?;
    let mut parts = position.rsplitn(3, ':').skip(1);
    let (number, file) = (parts.next()?.parse().ok()?, parts.next()?);
    // What follows are the compiler's flag, or a statement in its own notation.
    let text = text.split(" [-Rpass").next()?.trim();
    let is_notation = |part: &&str| part.contains(" = ") || part.contains(['(', '*']);
    let words: Vec<_> = text.split(": ").take_while(|part| !is_notation(part)).collect();
    (!words.is_empty())
        .then(|| LineText::new(file.trim_start_matches("./"), number, &words.join(": ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_hot_loop_keeps_its_remarks() {
        let log = "/a: b/k.c:2:3: optimized: loop vectorized using 32 byte vectors\n\
                   /a: b/k.c:4:3: missed: couldn't vectorize loop\n\
                   /a: b/k.c:5:9: missed: not vectorized: no vectype for stmt: _4 = *_3;\n\
                   ./k.c:5:1: remark: loop not vectorized [-Rpass-missed=loop-vectorize]\n\
                   other.c:5:1: missed: elsewhere";
        let file = "/a: b/k.c";
        let source = [(2, "for (;;)"), (4, "  while (n--)"), (5, "    s += x[n]; // for")];
        let source = source.map(|(line, text)| LineText::new(file, line, text));
        let found = about(&[HotLine::new(file, 5, 0.9)], log, &source);
        let found: Vec<_> = found.iter().map(|own| format!("{} {}", own.line, own.text)).collect();
        let expected = [
            "4 couldn't vectorize loop",
            "5 loop not vectorized",
            "5 not vectorized: no vectype for stmt",
        ];
        assert_eq!(found, expected);

        let log = format!("{log}\nk.c:4:3: optimized: loop vectorized using 16 byte vectors");
        let found = about(&[HotLine::new(file, 5, 0.9)], &log, &source);
        assert_eq!(found, [LineText::new(file, 4, "loop vectorized using 16 byte vectors")]);
    }
}
