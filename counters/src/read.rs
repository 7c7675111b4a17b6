//! The CSV files of both profilers, which have a row for each counter of each launch.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};

use indexmap::IndexMap;
use kernmark_core::{Error, Result};

use crate::{KernelCounters, findings};

/// A longer line is no profiler's.
const MOST_LINE_BYTES: u64 = 16 << 20;

/// Whose file it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// `ncu --csv`.
    Ncu,
    /// rocprofv3's `counter_collection.csv`.
    Rocprof,
}

/// ncu writes a unit in as many ways as it has prefixes, and picks one for each value.
const UNITS: [(&str, &str, f64); 16] = [
    ("nsecond", "ns", 1.0),
    ("usecond", "ns", 1e3),
    ("us", "ns", 1e3),
    ("msecond", "ns", 1e6),
    ("ms", "ns", 1e6),
    ("second", "ns", 1e9),
    ("s", "ns", 1e9),
    ("Kbyte", "byte", 1e3),
    ("Mbyte", "byte", 1e6),
    ("Gbyte", "byte", 1e9),
    ("Tbyte", "byte", 1e12),
    ("Mhz", "hz", 1e6),
    ("Ghz", "hz", 1e9),
    ("byte", "byte", 1.0),
    ("ns", "ns", 1.0),
    ("hz", "hz", 1.0),
];

/// The indices of a file's columns.
struct Columns {
    vendor: Vendor,
    delimiter: u8,
    launch: usize,
    process: Option<usize>,
    kernel: usize,
    name: usize,
    unit: Option<usize>,
    value: usize,
}

fn cells(line: &[u8], delimiter: u8) -> Vec<String> {
    let mut builder = simd_csv::ReaderBuilder::with_capacity(line.len() + 1);
    let mut reader = builder.has_headers(false).delimiter(delimiter).from_reader(line);
    let record = reader.byte_records().next().and_then(Result::ok).unwrap_or_default();
    record.iter().map(|cell| String::from_utf8_lossy(cell).trim().into()).collect()
}

impl Columns {
    fn of(line: &[u8]) -> Option<Self> {
        [b',', b';', b'\t'].into_iter().find_map(|delimiter| Self::parted_by(line, delimiter))
    }

    fn parted_by(line: &[u8], delimiter: u8) -> Option<Self> {
        let headings = cells(line, delimiter);
        let find = |names: &[&str]| {
            headings.iter().position(|own| names.iter().any(|name| own.eq_ignore_ascii_case(name)))
        };
        Some(Self {
            vendor: if find(&["Metric Name"]).is_some() { Vendor::Ncu } else { Vendor::Rocprof },
            delimiter,
            launch: find(&["ID", "Dispatch_Id"])?,
            process: find(&["Process ID", "Process_Id"]),
            kernel: find(&["Kernel Name", "Kernel_Name"])?,
            name: find(&["Metric Name", "Counter_Name"])?,
            unit: find(&["Metric Unit"]),
            value: find(&["Metric Value", "Counter_Value"])?,
        })
    }
}

/// Whose file has this line of headings, if it is one of counters.
pub fn vendor_of(headings: &[u8]) -> Option<Vendor> {
    Columns::of(headings).map(|columns| columns.vendor)
}

#[derive(Default)]
struct Sums {
    /// By process and number.
    launches: HashSet<(String, String)>,
    /// Each counter's sum and its number of readings.
    counters: IndexMap<String, (f64, f64)>,
}

/// Each kernel of a file. The program's own output may stand before and between its rows.
pub fn read(file: impl Read) -> Result<Vec<KernelCounters>> {
    let (mut file, mut line) = (BufReader::new(file), Vec::new());
    let (mut columns, mut kernels) = (None, IndexMap::new());
    for number in 1_u64.. {
        line.clear();
        let read = file.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut line);
        if read.map_err(|error| Error::invalid(format!("cannot be read: {error}")))? == 0 {
            break;
        }
        for line in line.split(|byte| *byte == b'\r') {
            match &columns {
                None => columns = Columns::of(line),
                Some(columns) => add_row(&mut kernels, columns, line)
                    .map_err(|error| error.at(format!("line {number}")))?,
            }
        }
    }
    Ok(kernels.into_iter().map(|(name, sums)| means(name, sums)).collect())
}

fn add_row(kernels: &mut IndexMap<String, Sums>, columns: &Columns, line: &[u8]) -> Result<()> {
    let cells = cells(line, columns.delimiter);
    let cell = |column: usize| cells.get(column).map_or("", |cell| &**cell);
    let is_cut_off = line.iter().filter(|byte| **byte == b'"').count() % 2 == 1;
    if is_cut_off || cell(columns.launch).parse::<f64>().is_err() {
        return Ok(());
    }
    let value = match number(cell(columns.value), columns.delimiter)? {
        Some(value) => value,
        None if columns.vendor == Vendor::Ncu || cells.len() <= columns.value => return Ok(()),
        None => {
            return Err(Error::invalid(format!("`{}` is no counter's value", cell(columns.value))));
        }
    };
    let (unit, factor) = base_unit(columns.unit.map_or("", cell));
    let name = match &*unit {
        "" => cell(columns.name).to_owned(),
        unit => format!("{} ({unit})", cell(columns.name)),
    };
    let sums = kernels.entry(cell(columns.kernel).into()).or_default();
    sums.launches.insert((columns.process.map_or("", cell).into(), cell(columns.launch).into()));
    let (sum, readings) = sums.counters.entry(name).or_default();
    *sum += value * factor;
    *readings += 1.0;
    Ok(())
}

/// What other locales than C's part thousands with. None of them is ever a decimal mark.
const THOUSANDS: [char; 5] = ['\'', '’', ' ', '\u{a0}', '\u{202f}'];

/// `None` for a value that is a word, as some of ncu's are. ncu parts thousands as its locale does.
fn number(written: &str, delimiter: u8) -> Result<Option<f64>> {
    let text = written.replace(THOUSANDS, ",");
    let is_figure = text.contains(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || "-.,".contains(c));
    let refusal = || {
        Error::invalid(format!(
            "`{written}` may have a decimal comma; write the file again with LC_ALL=C"
        ))
    };
    let Some(value) = text.replace(',', "").parse::<f64>().ok().filter(|value| value.is_finite())
    else {
        return if is_figure { Err(refusal()) } else { Ok(None) };
    };
    let whole = text.split('.').next().unwrap_or_default();
    // Beside another mark of thousands, or between semicolons, a comma is the decimal one.
    let has_decimal_comma =
        written.contains(',') && (delimiter == b';' || written.contains(THOUSANDS));
    let parts_thousands = !text[whole.len()..].contains(',')
        && whole.split(',').skip(1).all(|group| group.len() == 3);
    if has_decimal_comma || !parts_thousands {
        return Err(refusal());
    }
    Ok(Some(value))
}

/// Such as `byte/ns` and 1 for `Gbyte/second`.
fn base_unit(unit: &str) -> (String, f64) {
    let base = |part| {
        let known = UNITS.iter().find(|(name, ..)| *name == part);
        known.map_or((part, 1.0), |(_, base, factor)| (*base, *factor))
    };
    match unit.split_once('/').map(|(above, below)| (base(above), base(below))) {
        Some(((above, up), (below, down))) => (format!("{above}/{below}"), up / down),
        None => (base(unit).0.into(), base(unit).1),
    }
}

fn means(name: String, sums: Sums) -> KernelCounters {
    let mean = |(name, (sum, readings)): (String, (f64, f64))| (name, sum / readings);
    let means = sums.counters.into_iter().map(mean).filter(|(_, mean)| mean.is_finite());
    let mut kernel = KernelCounters {
        name,
        launches: sums.launches.len() as u64,
        counters: means.collect(),
        findings: Vec::new(),
    };
    kernel.findings = findings(&kernel);
    kernel
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_ncu(rows: &[(u8, &str, &str, &str)]) -> Result<Vec<KernelCounters>> {
        let mut file = String::from("==PROF== Connected\r\nit's \"done\n");
        file += "\"ID\",\"Kernel Name\",\"Metric Name\",\"Metric Unit\",\"Metric Value\"\r\n";
        for (launch, name, unit, value) in rows {
            file += &format!("\"{launch}\",\"k(int, int)\",\"{name}\",\"{unit}\",\"{value}\"\r\n");
        }
        read(file.as_bytes())
    }

    #[test]
    fn launches_are_averaged_in_one_unit() {
        let rows = [
            (0, "Duration", "usecond", "1,500.5"),
            (0, "Cache", "", "PreferNone"),
            (1, "Duration", "ms", "2.4995"),
        ];
        let kernel = &of_ncu(&rows).unwrap()[0];
        assert_eq!((&*kernel.name, kernel.launches), ("k(int, int)", 2));
        assert_eq!(Vec::from_iter(kernel.counters.clone()), [("Duration (ns)".into(), 2e6)]);
        for value in ["1'234.56", "1’234.56", "1\u{202f}234.56"] {
            assert_eq!(of_ncu(&[(0, "Waves", "", value)]).unwrap()[0].counters["Waves"], 1234.56);
        }
        for value in ["45,12", "1.045,120", "1 045,120", "1.045.120"] {
            let refusal = of_ncu(&[(0, "Duration", "us", value)]).unwrap_err();
            assert!(refusal.to_string().contains("decimal comma"));
        }
    }

    #[test]
    fn a_finding_needs_evidence_and_zeros_are_none() {
        let first = |arithmetic, memory| {
            let rows = [
                (0, "Compute (SM) Throughput", "%", arithmetic),
                (0, "Memory Throughput", "%", memory),
                (0, "Memory Throughput", "Gbyte/s", if memory == "0" { "0" } else { "900" }),
            ];
            of_ncu(&rows).unwrap()[0].findings.first().cloned().unwrap_or_default()
        };
        assert!(first("70", "85").contains("bound by memory") && first("70", "85").contains("85%"));
        assert!(first("90", "65").contains("bound by arithmetic"));
        assert!(first("9", "20").contains("bound by latency"));
        assert_eq!([first("0", "0"), first("9", "n/a"), first("9", "0")], ["", "", ""]);
    }

    #[test]
    fn a_file_that_a_spreadsheet_has_saved_reads_the_same_or_says_why_not() {
        let of = |rows: &str| {
            read(format!("Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value{rows}").as_bytes())
        };
        assert_eq!(of("\r1.0,k,a,2\r2.0,k,a,4\r").unwrap()[0].counters["a"], 3.0);
        assert!(of("\n1,k,a,#N/A\n").unwrap_err().to_string().contains("line 2: `#N/A`"));
    }
}
