//! The kinds of file that are read.

use std::fmt;

use serde::{Serialize, Serializer};

/// The kind of file that a trace came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Format {
    /// An HSA trace of the Radeon Compute Profiler.
    Atp,
    /// rocprofv3's CSV files.
    Rocprofv3Csv,
    /// rocprofv3's database.
    Rocpd,
    /// The first rocprof's `results.json`.
    RocprofV1Json,
    /// The first rocprof's `results.csv`.
    RocprofV1Csv,
    /// `trtexec --exportProfile`.
    TrtexecProfile,
    /// `trtexec --exportTimes`.
    TrtexecTimes,
    /// `trtexec --exportLayerInfo`.
    TrtexecLayers,
    /// A Chrome trace from PyTorch.
    Kineto,
    /// A Chrome trace from ONNX Runtime.
    OnnxRuntime,
    /// The SQLite export of Nsight Systems.
    NsysSqlite,
    /// A timeline or CSV file that kernmark wrote.
    Kernmark,
    /// rocprofv3's `counter_collection.csv`.
    Rocprofv3Counters,
    /// `ncu --csv`.
    NcuCsv,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Atp => "atp",
            Self::Rocprofv3Csv => "rocprofv3-csv",
            Self::Rocpd => "rocpd",
            Self::RocprofV1Json => "rocprof-v1-json",
            Self::RocprofV1Csv => "rocprof-v1-csv",
            Self::TrtexecProfile => "trtexec-profile",
            Self::TrtexecTimes => "trtexec-times",
            Self::TrtexecLayers => "trtexec-layers",
            Self::Kineto => "kineto",
            Self::OnnxRuntime => "onnxruntime",
            Self::NsysSqlite => "nsys-sqlite",
            Self::Kernmark => "kernmark",
            Self::Rocprofv3Counters => "rocprofv3-counters",
            Self::NcuCsv => "ncu-csv",
        })
    }
}

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
