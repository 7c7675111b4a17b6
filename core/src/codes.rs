//! Every warning that kernmark's own crates give. A plugin may give these, or name its own codes.

// docs/warnings.md is written from this table.

/// What the docs say of a warning.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Description {
    /// The heading that it stands under.
    pub topic: &'static str,
    /// Its code in a result, which never changes.
    pub name: &'static str,
    /// What has happened.
    pub meaning: &'static str,
    /// What to do about it.
    pub remedy: &'static str,
    /// Whether its messages give no remedy, so that a report adds this one.
    pub is_remedy_added: bool,
}

macro_rules! is_marked {
    () => {
        false
    };
    (added) => {
        true
    };
}

macro_rules! codes {
    ($($topic:literal { $($code:ident = $name:literal, $meaning:literal, $remedy:literal $(, $added:ident)?;)+ })+) => {
        /// A kind of warning. Give it to [`Warning::new`](crate::Warning::new) with a message.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[doc = $meaning] $code,)+)+
        }

        /// A description for each [`Code`], in the same order.
        pub const ALL: &[Description] = &[
            $($(Description {
                topic: $topic,
                name: $name,
                meaning: $meaning,
                remedy: $remedy,
                is_remedy_added: is_marked!($($added)?),
            },)+)+
        ];
    };
}

impl Code {
    /// Its code in a result.
    pub fn name(self) -> &'static str {
        ALL[self as usize].name
    }
}

impl From<Code> for String {
    fn from(code: Code) -> Self {
        code.name().into()
    }
}

// Each entry is a code, its meaning and its remedy. A message ends with a remedy of its own, unless its
// code is marked `added`.
codes! {
    "Checks" {
        NoReference = "no-reference",
            "The reference failed, or no device here can run it",
            "Mend the reference, or give it a source that runs here", added;
        PartlyVerified = "partly-verified",
            "Nothing checks some outputs",
            "Give them `expected`, or name a reference";
        ConstantReference = "constant-reference",
            "Every expected element of an output is the same",
            "Vary the inputs";
        LooseTolerance = "loose-tolerance",
            "All zeros would pass",
            "Lower the tolerance, or change the inputs";
        TrivialAnswer = "trivial-answer",
            "An answer that takes no work would pass, so the row is unverified and is never called faster",
            "Choose inputs and weights that give a richer answer, or lower the tolerance";
        DiffersOutsideRange = "differs-outside-range",
            "It is right on the declared inputs, and differs from the reference on larger, smaller or signed ones",
            "Mend it if such inputs can come";
        TrialSkipped = "trial-skipped",
            "The reference fails on larger, smaller or signed inputs, so no variant is tried on those",
            "None is needed";
        NotVerifiable = "not-verifiable",
            "An input cannot be looked into, or weights or inputs cannot be varied, so the row is unverified",
            "See the message";
        EmptyOutput = "empty-output",
            "An output has no elements, so the time may leave out most of the work",
            "Give inputs in which there is something to find";
        VoidOutput = "void-output",
            "Some elements of an output are NaN or were never written",
            "Check the code and its inputs";
        DifferentAnswer = "different-answer",
            "Under `--against`, the answer has changed by more than rounding explains. It trips the gate",
            "If that is meant, give `--accept-new-answers`", added;
        UnmeasuredChange = "unmeasured-change",
            "Under `--against`, a source has changed that no device here runs. It trips the gate",
            "Run it where there is a device, or leave it out with `--backend` or `--variant`", added;
        NoEffect = "no-effect",
            "A `call` changes no buffer, so the compiler may have removed it",
            "Keep its result in an `out` buffer";
        SetupWritesInput = "setup-writes-input",
            "A step's `setup` writes to an input, which is filled only afterwards",
            "Move that code to `[prepare]`";
        RandomReference = "random-reference",
            "A Python reference draws random numbers, as dropout does, so the seed is set before each call",
            "Draw them as the reference does, or take them out";
        NoOwnKernel = "no-own-kernel",
            "A candidate ran no kernel of its own",
            "Move the work into a kernel. `--require-own-kernel` refuses such a candidate", added;
        OutputReordered = "output-reordered",
            "A candidate's output is strided where the reference's is contiguous, so its time holds a copy",
            "Write the output in the reference's order", added;
        PassedByItsSuite = "passed-by-its-suite",
            "A candidate is right by its suite's own rule, and kernmark's checks would refuse it",
            "Read the candidate", added;
        UncheckedArguments = "unchecked-arguments",
            "A kernel's parameters could not be held against `args`",
            "Check them yourself";
        UnusedDefine = "unused-define",
            "A WGSL source has no such `override`",
            "Correct the name, or take the define out";
        PartialModel = "partial-model",
            "A model's outputs of a type that kernmark cannot hold, such as complex numbers, are not computed",
            "Export them as tensors";
        UntimedShapes = "untimed-shapes",
            "The sets of inputs have too many shapes, so some are only verified",
            "Use `--exhaustive`, or choose shapes with `--dim`";
        NonDeterministic = "non-deterministic",
            "An output of a model depends on a random operator, so it is not verified",
            "Turn the noise off with `--input`, and give `--expected`";
        ShapeByData = "shape-by-data",
            "An output's shape depends on the data and is not the reference's, so the row is unverified",
            "Give real inputs, whose scores lie further from the thresholds";
        DenormalWeights = "denormal-weights",
            "Over 1% of a weight's values are denormal, which many processors are slow on",
            "Round them to zero, or use `--set ort.session.set_denormal_as_zero=1`";
        UnknownSetting = "unknown-setting",
            "ONNX Runtime does not know a key of `--set`, and ignores it",
            "Correct the key";
        NoDivergence = "no-divergence",
            "`--diverge` could not compare the inner tensors",
            "See the message";
        NotAVariant = "not-a-variant",
            "A model's inputs or outputs are not those of the run's first, so it is not compared",
            "Export both with the same inputs and outputs", added;
    }
    "Values" {
        IntegerDivision = "integer-division",
            "An expression for a floating number divides integers, and drops a remainder",
            "Write one of them with a decimal point";
        RepeatsAreFaster = "repeats-are-faster",
            "The target is faster on values that it has seen before, so its case was not timed on those",
            "None is needed; `--values same` times the repeats";
        NotProbed = "not-probed",
            "Some inputs come from files, or all are constant, so a gain from repeating them would go unseen",
            "Give the inputs a random `init`";
        ZeroInputs = "zero-inputs",
            "Every input is zero, on which hardware and kernels are faster",
            "Use random inputs";
        Drift = "drift",
            "An `inout` buffer became zero, or over 1% of it infinite, NaN or denormal",
            "Choose inputs that keep it in range, or use `--values new`";
        SkipsWork = "skips-work",
            "In stored results only: an iteration on new inputs took over 30 times a repeated one",
            "Run it again";
    }
    "Times" {
        NotSteady = "not-steady",
            "The times had not settled, or moved while they were taken",
            "Give `--warmup` a longer time, or quiet the machine";
        Noisy = "noisy",
            "Its processes differ by over 5%, and its interval reaches further than that",
            "Raise `--time`, or quiet the machine";
        TwoModes = "two-modes",
            "The batches form two clusters, over 10% apart, with at least 15% in each",
            "Look for a cause with `--show-iterations`";
        RecurringCost = "recurring-cost",
            "Its mean is surely over 15% above its median on a quiet machine, so the mean is its time",
            "Look for the slow iterations with `--show-iterations`";
        FewSamples = "few-samples",
            "A p99 is asked for, and there are under 100 single iterations",
            "Raise `--time` or `--count`";
        TooShort = "too-short",
            "Single iterations are under 50 times the cost of the clock and the call, or an iteration is under 0.5 ns",
            "Use a larger size, and check that the result is used";
        Unoptimised = "unoptimised",
            "The code is built without optimisation",
            "Take the flag out, or build with `--release`";
        Recompiled = "recompiled",
            "torch.compile or Triton compiled code again after the first call, so times may hold that, or be of eager code",
            "Find the cause with `TORCH_LOGS=recompiles`", added;
        Interpreted = "interpreted",
            "Triton's kernels ran in its interpreter, so the time says nothing of a card",
            "Unset `TRITON_INTERPRET`, and use a card", added;
        NoThreads = "no-threads",
            "A C step sets `threads` but starts none",
            "Add `-fopenmp` to its `flags`";
        PartlyCold = "partly-cold",
            "Under `--cache cold`, other cores' caches stay warm",
            "Use `--threads 1`";
        AboveCeiling = "above-ceiling",
            "The throughput is more than the device can do",
            "Check `[work]`, or run `kernmark peak` on a quiet machine";
    }
    "Machines" {
        BusyMachine = "busy-machine",
            "Other programs took over 20% of all cores",
            "Stop them";
        SharedMachine = "shared-machine",
            "Another kernmark run was timing meanwhile",
            "Repeat the run alone";
        FrequencyScaling = "frequency-scaling",
            "The governor follows the load",
            "Set the `performance` governor";
        SoftwareDevice = "software-device",
            "A GPU adapter runs on the CPU",
            "Use a real card for times", added;
        BadTimestamps = "bad-timestamps",
            "Device readings were zero, reversed or longer than the host's. Up to a tenth are dropped; past that the host's clock is used",
            "Try a newer driver";
        Throttled = "throttled",
            "The card held its clock down",
            "Check its cooling and its power limit";
        NoGate = "no-gate",
            "Times include the host's launching",
            "Install the vendor's compiler, and leave `gate` on", added;
        OtherStream = "other-stream",
            "Work went on outside the timed stream, so the host's clock is used",
            "Join other streams before the end";
        CpuFallback = "cpu-fallback",
            "A provider left nodes to the CPU",
            "Replace those operators, or use another provider";
        CudaFallback = "cuda-fallback",
            "The TensorRT provider left nodes to the CUDA provider, so the time is of both",
            "See which with `--profile`";
        EnqueueBound = "enqueue-bound",
            "TensorRT's enqueue takes nearly as long as its work",
            "Use a larger batch";
    }
    "Comparisons" {
        LaunchedDifferently = "launched-differently",
            "Of two targets on one card, only one is behind the gate or in a graph",
            "Read part of the ratio as the launch's; `--set cuda.graphs=off` and `cuda.gate=off` launch all alike", added;
        SlowerOnTrial = "slower-on-trial",
            "A candidate gains less on other inputs than on the usual ones, and the verdict is that of the others",
            "Take out the shortcut for the usual inputs";
        WithinHandOver = "within-hand-over",
            "A candidate's gain is less than the time that it could hide from the clock, so it does not count",
            "Use a larger size, and do no work between calls";
        NoBaseline = "no-baseline",
            "There is nothing with a time to compare the target with",
            "Mend the baseline, or choose another";
        MeanDisagrees = "mean-disagrees",
            "The ratio of means is surely over 3% from that of the best batches, so it is the verdict",
            "Look for the slow iterations with `--show-iterations`";
        InTurn = "in-turn",
            "The targets did not fit in memory together, so they were not interleaved",
            "Narrow them with `--variant`";
        OneProcess = "one-process",
            "A Python function took seconds to start, so one process served all its generations",
            "Distrust a difference of a few percent on a CPU, or have its compiler keep a cache", added;
        InProcess = "in-process",
            "The targets had no processes of their own, so the noise between processes is unseen",
            "Use the command, or from Rust `main_with`";
        Unpaired = "unpaired",
            "Stored runs cannot be paired",
            "Use `--against`";
        DifferentMachine = "different-machine",
            "The two sides, or the shards, ran on different machines or devices",
            "Repeat one side to match";
        DifferentDriver = "different-driver",
            "The two sides had different drivers",
            "Repeat one side to match";
        DifferentCompiler = "different-compiler",
            "The two sides had different compilers",
            "Repeat one side to match";
        DifferentInputs = "different-inputs",
            "The two sides had different inputs or seeds",
            "Repeat one side to match";
        DifferentThreads = "different-threads",
            "The two sides had different numbers of threads",
            "Repeat one side to match";
        DifferentCache = "different-cache",
            "The two sides had different cache modes",
            "Repeat one side to match";
        DifferentValues = "different-values",
            "One side was timed on the same values, and the other on new or restored ones",
            "Repeat both with `--values new`";
    }
    "Profiles" {
        ProfileGap = "profile-gap",
            "The layers' sum is over 10% from the plain time",
            "Trust their shares more than their times";
        IncompleteProfile = "incomplete-profile",
            "Some profiled iterations were not recorded whole, and are left out",
            "None is needed", added;
        NoProfile = "no-profile",
            "Profiling failed; the times stand",
            "See the message";
    }
    "Traces" {
        DeviceDataMissing = "device-data-missing",
            "There are calls but no kernels. No device time is shown",
            "Record again with kernels traced";
        DeviceDataPartial = "device-data-partial",
            "Some launch calls have no kernel. A failed launch, or one captured into a graph, looks the same",
            "Read the totals as partial";
        WholeGraphs = "whole-graphs",
            "Nsight Systems recorded CUDA graphs without their kernels",
            "Record again with `--cuda-graph-trace=node`";
        ClocksDisagree = "clocks-disagree",
            "Kernels start before their launch",
            "Do not rely on launch delays";
        LongGap = "long-gap",
            "A device idles for over an hour, as when files of separate runs are mixed",
            "Name one run's files";
        HostTimes = "host-times",
            "ONNX Runtime timed a GPU provider's layers on the host",
            "Use the vendor's profiler for kernels' times";
        Truncated = "truncated",
            "The file is cut off, and its whole records are read. A cut exactly between two CSV rows, or in the last cell of one, may not show",
            "Copy or record it again";
        UntimedRecords = "untimed-records",
            "Records with no believable time are left out. A start of 0 with an end over an hour later counts as never written",
            "Read the totals as partial";
        NamelessRecords = "nameless-records",
            "Records with no name are left out",
            "Read the totals as partial";
        RoundedTimestamps = "rounded-timestamps",
            "Every timestamp ends in zeros after 15 digits, as a spreadsheet leaves them",
            "Use the profiler's own file";
        SomeRanks = "some-ranks",
            "A folder holds only some of a run's ranks",
            "Add the others' traces";
        UnendedRanges = "unended-ranges",
            "A range was still open when the profiler stopped, and is left out",
            "End each range, as with `nvtxRangePop`";
        CrossingRanges = "crossing-ranges",
            "A range outlasts the one that it begins in, so their own times and their kernels may be mixed up",
            "Nest the ranges of a thread";
        SeveralRuns = "several-runs",
            "A folder holds several processes' files",
            "Name one run's files";
        SkippedFile = "skipped-file",
            "A file in a folder could not be read",
            "Name it alone to see why";
        ZeroCounters = "zero-counters",
            "Every counter of a kernel is zero, so nothing is concluded from them",
            "Check that the profiler may read the card's counters";
        NoSpans = "no-spans",
            "The trace is empty",
            "Check what the profiler was told to record";
        NothingSelected = "nothing-selected",
            "The filters leave nothing",
            "Loosen them";
        CommandFailed = "command-failed",
            "`record`'s command or profiler ended with an error",
            "Read the trace as partial";
        KindNotRecorded = "kind-not-recorded",
            "Only one side of a diff holds some kind of span",
            "Record both alike";
    }
}
