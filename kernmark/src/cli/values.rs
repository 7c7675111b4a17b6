//! The values of options, as users type them.

use std::path::PathBuf;
use std::time::Duration;

use kernmark_bench_harness::{LaunchMode, MAX_COUNT, Warmup};
use kernmark_core::axis::AxisValue;
use kernmark_core::{Cache, Values};
use kernmark_results::MOST_SHARDS;

type Parsed<T> = Result<T, String>;

/// Values under the names that one option gave them.
#[derive(Clone, Debug, PartialEq)]
pub struct Named<T>(pub Vec<(String, T)>);

pub fn duration(text: &str) -> Parsed<Duration> {
    let parsed = humantime::parse_duration(text).ok().filter(|time| !time.is_zero());
    parsed.ok_or_else(|| "give a time above zero with its unit, such as 2s or 200ms".into())
}

pub fn count(text: &str) -> Parsed<u64> {
    let parsed = text.trim().parse().ok().filter(|count| (1..=MAX_COUNT).contains(count));
    parsed.ok_or_else(|| format!("give a whole number from 1 to {MAX_COUNT}"))
}

/// A bare number is refused, since 0.5 could be half a percent or half.
pub fn percent(text: &str) -> Parsed<f64> {
    let number = text.trim().strip_suffix('%').or((text == "0").then_some("0"));
    let parsed = number.and_then(|number| number.trim().parse::<f64>().ok());
    let share = parsed.map(|percent| percent / 100.0).filter(|share| (0.0..1.0).contains(share));
    share.ok_or_else(|| "give a percentage below 100 with its sign, such as 1% or 0.5%".into())
}

pub fn warmup(text: &str) -> Parsed<Warmup> {
    let auto = (text == "auto").then_some(Warmup::Auto);
    let time = || humantime::parse_duration(text).ok().map(Warmup::Time);
    let parsed = auto.or(text.parse().ok().map(Warmup::Iterations)).or_else(time);
    parsed.ok_or_else(|| "give auto, a number of iterations, or a time such as 200ms".into())
}

pub fn cache(text: &str) -> Parsed<Cache> {
    match text {
        "warm" => Ok(Cache::Warm),
        "cold" => Ok(Cache::Cold),
        _ => Err("give warm or cold".into()),
    }
}

/// What `--values` chose; `None` for `auto`. clap would take a bare `Option` for a missing flag.
#[derive(Clone, Copy)]
pub struct ValuesChoice(pub Option<Values>);

pub fn values(text: &str) -> Parsed<ValuesChoice> {
    match text {
        "auto" => Ok(ValuesChoice(None)),
        "same" => Ok(ValuesChoice(Some(Values::Same))),
        "new" => Ok(ValuesChoice(Some(Values::New))),
        _ => Err("give auto, same or new".into()),
    }
}

pub fn launch(text: &str) -> Parsed<LaunchMode> {
    match text {
        "batch" => Ok(LaunchMode::Batch),
        "single" => Ok(LaunchMode::Single),
        _ => Err("give batch or single".into()),
    }
}

/// `I/N`, with `I` from 1.
pub fn shard(text: &str) -> Parsed<(usize, usize)> {
    let (own, all) = text.split_once('/').ok_or("write I/N, such as 1/4")?;
    let (own, all) = (own.trim().parse().ok(), shards(all)?);
    own.filter(|own| (1..=all).contains(own))
        .map(|own| (own, all))
        .ok_or_else(|| format!("shards are numbered from 1 to {all}"))
}

pub fn shards(text: &str) -> Parsed<usize> {
    let parsed = text.trim().parse().ok().filter(|count| (1..=MOST_SHARDS).contains(count));
    parsed.ok_or_else(|| format!("the number of shards is from 1 to {MOST_SHARDS}"))
}

pub fn layers(text: &str) -> Parsed<usize> {
    if text == "all" {
        Ok(usize::MAX)
    } else {
        text.parse().map_err(|_| "give a number, or all".into())
    }
}

/// `n=1,2` or `t=f32,f16`, or several: `batch=1,8,length=64`.
pub fn axes(text: &str) -> Parsed<Named<Vec<AxisValue>>> {
    let mut axes: Vec<(String, Vec<AxisValue>)> = Vec::new();
    for part in text.split(',') {
        let (name, value) =
            part.rsplit_once('=').map_or((None, part), |(name, value)| (Some(name), value));
        axes.extend(name.map(|name| (name.trim().into(), Vec::new())));
        let (_, values) = axes.last_mut().ok_or("write NAME=VALUE, or NAME=VALUE,VALUE")?;
        let value = value.trim();
        // `n=1,000` is a thousand to some and two values to the rest.
        if name.is_none() && value.len() == 3 && value.starts_with('0') {
            return Err("commas part values; write a thousand as 1000".into());
        }
        values.push(match value.replace('_', "").parse() {
            _ if value.starts_with(char::is_alphabetic) => AxisValue::Word(value.into()),
            Ok(integer) => AxisValue::Integer(integer),
            // A shape, as a Python file's axis may have.
            Err(_)
                if value.contains('x')
                    && value.split('x').all(|part| part.parse::<u64>().is_ok())
                    && !value.starts_with("0x") =>
            {
                AxisValue::Word(value.into())
            }
            Err(_) => return Err(format!("`{value}` is not a whole number")),
        });
    }
    Ok(Named(axes))
}

/// `x:1x3x224x224`, or several with commas. A name may itself hold a colon, as TensorFlow's do.
pub fn shapes(text: &str) -> Parsed<Named<Vec<usize>>> {
    let shape = |part: &str| {
        let (name, extents) = part.rsplit_once(':')?;
        let extents =
            extents.split('x').map(|extent| extent.trim().parse().ok()).collect::<Option<_>>()?;
        Some((name.trim().trim_matches('\'').to_owned(), extents))
    };
    let shapes = text.split(',').map(shape).collect::<Option<_>>();
    shapes.map(Named).ok_or_else(|| "write NAME:1x3x224x224, with commas between inputs".into())
}

pub fn input(text: &str) -> Parsed<Named<PathBuf>> {
    let (name, path) = text.split_once('=').ok_or("write NAME=FILE.npy")?;
    Ok(Named(vec![(name.into(), path.into())]))
}

/// A number, with the output or the element type that it is for, if it is not for all.
pub type Bound = (Option<String>, f64);

fn bound(text: &str, number: impl Fn(&str) -> Result<f64, String>) -> Result<Bound, String> {
    let (name, value) = text
        .rsplit_once('=')
        .map_or((None, text), |(name, value)| (Some(name.trim().into()), value));
    Ok((name, number(value.trim())?))
}

pub fn tolerance(text: &str) -> Result<Bound, String> {
    bound(text, |value| value.parse().map_err(|_| "write a number, or NAME=NUMBER".into()))
}

pub fn mismatch(text: &str) -> Result<Bound, String> {
    bound(text, |value| {
        let (number, whole) =
            value.strip_suffix('%').map_or((value, 1.0), |number| (number, 100.0));
        let share = number.trim().parse::<f64>().ok().map(|number| number / whole);
        share
            .filter(|share| (0.0..1.0).contains(share))
            .ok_or_else(|| "write a share below the whole, such as 1% or 0.01".into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_type_them() {
        use AxisValue::{Integer, Word};
        let named = Named(vec![
            ("batch".into(), vec![Integer(1), Integer(8)]),
            ("x.1".into(), vec![Integer(1000)]),
            ("t".into(), vec![Word("f16".into())]),
        ]);
        assert_eq!(axes("batch=1, 8,x.1=1_000,t=f16"), Ok(named));
        assert_eq!(
            shapes("in:0:1x3,y:7"),
            Ok(Named(vec![("in:0".into(), vec![1, 3]), ("y".into(), vec![7])]))
        );
        assert_eq!(
            (percent("0.5%"), duration("0.5s")),
            (Ok(0.005), Ok(Duration::from_millis(500)))
        );
        assert_eq!(warmup("0"), Ok(Warmup::Iterations(0)));
    }

    #[test]
    fn what_could_mean_two_things_is_refused() {
        assert!(axes("n=1,000").is_err() && axes("8").is_err() && axes("n=").is_err());
        assert!(percent("0.5").is_err() && percent("nan%").is_err() && duration("2").is_err());
    }
}
