//! Problems in KernelBench's format, and the candidates that belong to each.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernmark_core::script::{COMPILED, Function, REFERENCE};
use kernmark_core::{Error, Result};
use kernmark_host::{entries, read_within};

use crate::axes::{self, Axis};
use crate::{Case, Kind, Options, Workload, python, suites};

const MOST_BYTES: u64 = 16 << 20;

/// How far below a folder its files are looked for.
const MOST_DEPTH: usize = 3;

pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read_within(path, MOST_BYTES)?;
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        let why = "is in UTF-16, which Python cannot read; save it as UTF-8";
        return Err(Error::invalid(format!("{} {why}", path.display())));
    }
    Ok(String::from_utf8_lossy(&bytes).replace('\r', "\n"))
}

pub fn is_problem(text: &str) -> bool {
    let defines = |what: &str| text.lines().any(|line| line.starts_with(what));
    defines("def get_inputs") && defines("def get_init_inputs") && !defines("@kernmark.")
}

/// The problem at each point of those of `--axis` that it assigns to.
pub fn cases(problem: &Function, text: &str, options: &Options) -> Result<Vec<Case>> {
    let names: Vec<_> =
        options.axis_names().into_iter().filter(|name| assigns(text, name)).collect();
    let axis = |name: &&str| {
        let values = options.axis_values(name).unwrap_or_default();
        Axis::new(vec![name.to_string()], values.into_iter().map(|value| vec![value]))
    };
    let all: Vec<_> = names.iter().map(axis).chain(python::passes(options)).collect();
    axes::all_points(&all)?
        .into_iter()
        .map(|axes| python::problem_at(problem, axes, options))
        .collect()
}

/// Whether a top-level statement assigns to a name, as `n = 1`, `m = n = 1` and `m, n = 1, 2` do.
fn assigns(text: &str, name: &str) -> bool {
    let top_level = text.lines().filter(|line| !line.starts_with(char::is_whitespace));
    let code = top_level.filter_map(|line| line.split('#').next());
    let mut statements = code.flat_map(|line| line.trim_start_matches('\u{feff}').split(';'));
    statements.any(|statement| {
        let targets = statement.rsplit_once('=').map_or("", |(targets, _)| targets);
        // What follows a call's bracket are its keywords.
        let targets = targets.trim_start_matches([' ', '(']).split('(').next().unwrap_or_default();
        targets.split(['=', ',', ':', ')']).any(|target| target.trim() == name)
    })
}

/// The files in and below a folder that are wanted, in the order of their numbers.
fn files_in(folder: &Path, depth: usize, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    let is_shown = |path: &PathBuf| !stem(path).starts_with(['.', '_']);
    let (folders, mut files): (Vec<_>, Vec<_>) =
        entries(folder, "").into_iter().filter(is_shown).partition(|path| path.is_dir());
    files.retain(|path| is_wanted(path));
    files.sort_by_cached_key(|path| Number::of(path).map(|own| (own.level, own.problem)));
    for below in folders.iter().filter(|_| depth < MOST_DEPTH) {
        files.extend(files_in(below, depth + 1, is_wanted));
    }
    files
}

fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("py"))
}

/// The problems in and below a folder.
pub fn within(folder: &Path) -> Vec<PathBuf> {
    // One that cannot be read is kept, so that it is refused.
    let is_kernelbenchs =
        |path: &Path| is_python(path) && read_text(path).map_or(true, |text| is_problem(&text));
    files_in(folder, 0, &|path| suites::is_problem(path) || is_kernelbenchs(path))
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// As in `level1/19_ReLU.py` and `level_1_problem_19_sample_0_kernel.py`.
#[derive(Clone, Copy)]
struct Number {
    level: Option<u64>,
    problem: u64,
    /// Whether the name says that it is a problem's.
    is_spelt_out: bool,
}

impl Number {
    fn of(path: &Path) -> Option<Self> {
        let name = stem(path);
        let words: Vec<_> = name.split('_').collect();
        let after = |word| words.windows(2).find(|two| two[0] == word)?[1].parse().ok();
        let level = after("level").or_else(|| level_of_folder(path));
        let spelt_out = after("problem");
        let problem = spelt_out.or_else(|| words.first()?.parse().ok())?;
        Some(Self { level, problem, is_spelt_out: spelt_out.is_some() })
    }

    fn matches(self, other: Self) -> bool {
        self.problem == other.problem && self.level.zip(other.level).is_none_or(|(a, b)| a == b)
    }
}

fn level_of_folder(path: &Path) -> Option<u64> {
    stem(path.parent()?).strip_prefix("level")?.trim_start_matches('_').parse().ok()
}

/// Gives each problem its candidates. One that belongs to none is named in a notice.
pub fn add_candidates(all: &mut [Workload], given: &[PathBuf], is_a_suite: bool) -> Result<()> {
    if given.is_empty() {
        return Ok(());
    }
    let path_of = |own: &Workload| match &own.kind {
        Kind::Problem(reference) => Some(reference.path.clone()),
        _ => None,
    };
    let (paths, mut problems): (Vec<_>, Vec<_>) =
        all.iter_mut().filter_map(|own| Some((path_of(own)?, own))).unzip();
    if paths.is_empty() {
        return Err(Error::invalid("--candidate needs a problem: a .py file, or a folder of them"));
    }
    let mut matched = vec![Vec::new(); paths.len()];
    for candidate in candidate_files(given, &paths)? {
        let names = problems.iter().map(|own| &*own.name);
        let mut found = suites::problems_of(&candidate, &paths, names);
        if found.is_empty() && is_python(&candidate) {
            let is_one_of_many = paths.len() > 1 || is_a_suite && is_python(&paths[0]);
            found = problems_of(&candidate, &paths, is_one_of_many);
        }
        match found[..] {
            [index] => matched[index].push(candidate),
            ref others => problems[0].notices.push(format!(
                "the candidate {} matches {} problem, so it is not judged; name it as its problem's \
                 file, or as level_1_problem_19_sample_0_kernel.py",
                candidate.display(),
                if others.is_empty() { "no" } else { "more than one" }
            )),
        }
    }
    for (problem, candidates) in problems.iter_mut().zip(&matched) {
        for case in &mut problem.cases {
            add_to_case(Arc::make_mut(case), candidates);
        }
    }
    Ok(())
}

fn candidate_files(given: &[PathBuf], problems: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = indexmap::IndexSet::new();
    for path in given {
        let path = python::absolute(path)?;
        if !path.is_dir() {
            read_within(&path, MOST_BYTES)?;
            files.insert(path);
            continue;
        }
        let mut found = files_in(&path, 0, &|file| is_python(file) || suites::is_solution(file));
        found.retain(|file| !problems.contains(file) && !suites::is_part_of_a_problem(file));
        if found.is_empty() {
            return Err(Error::invalid(format!(
                "{} holds no candidate (.py, or a solution's .json)",
                path.display()
            )));
        }
        files.extend(found);
    }
    axes::check_size(files.len() as f64)?;
    Ok(files.into_iter().collect())
}

/// The indices of the problems that a candidate may be for.
fn problems_of(candidate: &Path, problems: &[PathBuf], is_a_suite: bool) -> Vec<usize> {
    let number = Number::of(candidate);
    let those = |is_it: &dyn Fn(&Path) -> bool| -> Vec<usize> {
        (0..problems.len()).filter(|index| is_it(&problems[*index])).collect()
    };
    let has_number = |problem: &Path| Some(number?.matches(Number::of(problem)?));
    if !is_a_suite {
        let names_one = number.is_some_and(|own| own.is_spelt_out);
        return those(&|problem| !names_one || has_number(problem) != Some(false));
    }
    let by_name =
        those(&|problem| stem(problem) == stem(candidate) && has_number(problem) != Some(false));
    if by_name.is_empty() { those(&|problem| has_number(problem) == Some(true)) } else { by_name }
}

fn add_to_case(case: &mut Case, candidates: &[PathBuf]) {
    let Some(reference) = case.function(0).cloned() else { return };
    case.skipped = candidates.is_empty().then_some("it has no candidate");
    for candidate in candidates {
        case.configurations.push(python::configuration(Function {
            variant: distinct_name(candidate, candidates),
            candidate: Some(candidate.clone()),
            ..reference.clone()
        }));
    }
}

/// The file's name, after as many of its folders as tell it from the others.
fn distinct_name(candidate: &Path, all: &[PathBuf]) -> String {
    let parts: Vec<_> = candidate.iter().collect();
    let mut tails = (0..parts.len()).rev().map(|first| PathBuf::from_iter(&parts[first..]));
    let is_distinct = |tail: &PathBuf| {
        ![REFERENCE, COMPILED].map(Path::new).contains(&&*tail.with_extension(""))
            && all.iter().filter(|other| other.ends_with(tail)).count() == 1
    };
    tails.find(is_distinct).unwrap_or(candidate.into()).with_extension("").display().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_top_level_assignment_is_an_axis() {
        for text in
            ["n = 1", "m = n = 1", "m, n = 1, 2", "n: int = 4", "(m, n) = 1, 2", "m = 1; n = 2"]
        {
            assert!(assigns(text, "n"), "{text}");
        }
        for text in ["  n = 1", "m = n", "m = f(k, n=2)", "# n = 1", "nn = 1", "def f(m, n=2):"] {
            assert!(!assigns(text, "n"), "{text}");
        }
    }

    #[test]
    fn a_candidate_goes_by_its_name_and_else_by_its_number() {
        let problems = ["/level1/1_a.py", "/level1/19_b.py", "/level2/19_c.py"].map(PathBuf::from);
        let of = |name: &str| problems_of(Path::new(name), &problems, true);
        assert_eq!(of("/run/19_c.py"), [2]);
        assert_eq!(of("/run/level_1_problem_19_sample_0_kernel.py"), [1]);
        assert_eq!(of("/run/level2/19_mine.py"), [2]);
        assert_eq!(of("/run/19_mine.py"), [1, 2]);
        assert!(of("/run/level_1_problem_9_sample_1_kernel.py").is_empty());
        assert_eq!(problems_of(Path::new("/2_second_try.py"), &problems[..1], false), [0]);
    }
}
