//! A backend that does no work and only moves the clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kernmark_core::axis::AxisValue;
use kernmark_core::{
    Backend, Batch, Body, BufferId, Context, Device, DeviceKind, DeviceTimes, Error, Level,
    Profiler, Program, Registry, Result, Runner, Span, SpanKind, Step, StreamLogger, Tensor,
};
use kernmark_results::{Isolation, Results, TargetResult};
use kernmark_workload::{Case, Configuration, Workload};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Generator;

use crate::worker::Timer;
use crate::{Harness, Options, Sweeping};

pub const MS: f64 = 1e6;

/// What a test's cost function knows of the process that runs a batch.
pub struct Process {
    pub variant: String,
    /// A standard normal value that is this process's own.
    pub luck: f64,
    /// How long it has run, and for how many batches.
    pub age_ns: f64,
    pub batches: usize,
    /// The time since the run began.
    pub now_ns: f64,
    pub profiled: bool,
    /// A standard normal value that changes slowly from batch to batch.
    pub wander: f64,
    random: Generator,
}

impl Process {
    pub fn normal(&mut self) -> f64 {
        self.random.sample(rand_distr::StandardNormal)
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.random.random_bool(share)
    }
}

type Function<T> = Arc<dyn Fn(&mut Process) -> T + Send + Sync>;

#[derive(Default)]
struct Clock(AtomicU64);

impl Timer for Clock {
    fn now_ns(&self) -> u64 {
        self.0.fetch_add(20, Relaxed)
    }
}

#[derive(Clone)]
pub struct Fake {
    /// The nanoseconds of each iteration of a batch.
    cost: Function<f64>,
    /// The device's time as a share of the host's.
    pub stamp: Option<Function<Option<f64>>>,
    /// The layers of a profiled iteration, in nanoseconds.
    pub layers: Function<Vec<f64>>,
    pub options: Options,
    pub cases: i64,
    clock: Arc<Clock>,
    pub processes: Arc<AtomicU64>,
}

impl Fake {
    pub fn new(cost: impl Fn(&mut Process) -> f64 + Send + Sync + 'static) -> Self {
        Self {
            cost: Arc::new(cost),
            stamp: None,
            layers: Arc::new(|_| Vec::new()),
            options: Options::default(),
            cases: 1,
            clock: Arc::default(),
            processes: Arc::default(),
        }
    }

    pub fn run(&self, variants: &[&str]) -> Results {
        self.run_with(variants, false, &Sweeping::default())
    }

    /// As the points of one variant's own axis.
    pub fn run_as_configurations(&self, points: &[&str]) -> Results {
        self.run_with(points, true, &Sweeping::default())
    }

    pub fn run_with(
        &self,
        variants: &[&str],
        is_an_axis: bool,
        sweeping: &Sweeping<'_>,
    ) -> Results {
        let configuration = |variant: &&str| {
            let mut step = Step::default();
            step.entry = variant.to_string();
            let bodies = vec![("fake".into(), Body::Steps(vec![step]))];
            let own =
                Configuration { variant: variant.to_string(), bodies, ..Configuration::default() };
            let axes = [("point".into(), AxisValue::Word(variant.to_string()))].into();
            if is_an_axis { Configuration { variant: "tuned".into(), axes, ..own } } else { own }
        };
        let case = |number| {
            let (axes, configurations) = (
                [("case".into(), AxisValue::Integer(number))].into(),
                variants.iter().map(configuration).collect(),
            );
            Arc::new(Case { axes, configurations, ..Case::default() })
        };
        let workload = Workload {
            named_files: Default::default(),
            name: "fake".into(),
            path: None,
            kind: kernmark_workload::Kind::Manifest,
            notices: Vec::new(),
            exports: Vec::new(),
            cases: (0..self.cases).map(case).collect(),
        };
        let registry = Registry::new(vec![Arc::new(self.clone())]).unwrap();
        let logger = Arc::new(StreamLogger::stderr(Level::None));
        let mut harness = Harness::new(registry, logger, Isolation::InProcess);
        harness.timer = self.clock.clone();
        harness.run_sweep(&[workload], &self.options, sweeping).unwrap().results
    }

    /// The row of a workload with one variant.
    pub fn row(&self) -> TargetResult {
        self.run(&["only"]).results.remove(0)
    }

    fn start(&self, program: &Program, profiled: bool) -> Box<Running> {
        let Body::Steps(steps) = &program.body else { panic!("not steps") };
        let seed = self.options.seed << 32 | self.processes.fetch_add(1, Relaxed);
        let (variant, random) = (steps[0].entry.clone(), Generator::seed_from_u64(seed));
        let mut process = Process {
            variant,
            luck: 0.0,
            age_ns: 0.0,
            batches: 0,
            now_ns: 0.0,
            profiled,
            wander: 0.0,
            random,
        };
        (process.luck, process.wander) = (process.normal(), process.normal());
        self.clock.0.fetch_add(3_000_000, Relaxed);
        Box::new(Running {
            fake: self.clone(),
            process,
            last_ns: 0.0,
            iterations: 0,
            spans: Vec::new(),
        })
    }
}

impl Backend for Fake {
    fn name(&self) -> &str {
        "fake"
    }

    fn languages(&self) -> &[&str] {
        &["fake"]
    }

    fn devices(&self, _: &Context) -> Result<Vec<Device>> {
        let mut device = Device::new(0, "fake", DeviceKind::Gpu);
        device.device_clock = self.stamp.is_some();
        Ok(vec![device])
    }

    fn runner(&self, _: &Device, program: &Program, _: &Context) -> Result<Box<dyn Runner>> {
        Ok(self.start(program, false))
    }

    fn profiler(&self, _: &Device, program: &Program, _: &Context) -> Result<Box<dyn Profiler>> {
        Ok(self.start(program, true))
    }
}

struct Running {
    fake: Fake,
    process: Process,
    last_ns: f64,
    iterations: u64,
    spans: Vec<Span>,
}

impl Runner for Running {
    fn write(&mut self, _: BufferId, _: &[u8]) -> Result<()> {
        Err(Error::invalid("no buffers"))
    }

    fn read(&mut self, _: BufferId) -> Result<Tensor> {
        Err(Error::invalid("no buffers"))
    }

    fn arm(&mut self, _: Batch) -> Result<()> {
        Ok(())
    }

    fn run(&mut self, batch: Batch) -> Result<()> {
        if batch.iterations == 0 {
            return Ok(());
        }
        let (process, clock) = (&mut self.process, &self.fake.clock.0);
        process.now_ns = clock.load(Relaxed) as f64;
        process.wander = 0.8 * process.wander + 0.6 * process.normal();
        self.last_ns = (self.fake.cost)(process) * batch.iterations as f64;
        clock.fetch_add(self.last_ns as u64, Relaxed);
        if process.profiled {
            for (index, ns) in (self.fake.layers)(process).into_iter().enumerate() {
                let mut span =
                    Span::new(format!("layer {}", index % 2), SpanKind::Layer, ns as u64);
                span.iteration = Some(self.iterations);
                self.spans.push(span);
            }
        }
        self.iterations += batch.iterations;
        process.age_ns += self.last_ns;
        process.batches += 1;
        Ok(())
    }

    fn collect(&mut self) -> Result<DeviceTimes> {
        let share = self.fake.stamp.as_ref().and_then(|stamp| stamp(&mut self.process));
        Ok(DeviceTimes::new(share.map(|share| share * self.last_ns)))
    }
}

impl Profiler for Running {
    fn finish(self: Box<Self>) -> Result<Vec<Span>> {
        Ok(self.spans)
    }
}

pub fn warns(row: &TargetResult, code: &str) -> bool {
    row.warnings.iter().any(|warning| warning.code == code)
}

pub fn median_ns(row: &TargetResult) -> f64 {
    row.time.as_ref().unwrap().median_ns
}

pub fn is_near(value: f64, truth: f64, share: f64) -> bool {
    (value / truth - 1.0).abs() <= share
}
