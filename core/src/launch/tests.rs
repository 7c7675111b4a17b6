use super::*;
use crate::Cache;

/// One call of host code, on a card whose gate holds for as long as it is asked to.
#[derive(Clone, Copy)]
struct Call {
    launch_ns: f64,
    kernel_ns: f64,
    launches: u64,
    waits: bool,
    /// Work on a stream that does not wait for the timed one.
    aside_ns: f64,
    /// Whether the timed stream waits for that.
    joins: bool,
    idle_wait_ns: f64,
}

const SHORT: Call = Call {
    launch_ns: 25e3,
    kernel_ns: 3e3,
    launches: 1,
    waits: false,
    aside_ns: 0.0,
    joins: false,
    idle_wait_ns: 10e3,
};

impl Call {
    fn run(self, part: Part) -> Result<PartTimes> {
        let gate_ns = part.gate_ns.unwrap_or(0.0);
        let (mut host, mut stream, mut aside) = (0.0_f64, gate_ns, 0.0_f64);
        for call in 1..=part.calls {
            if call * self.launches > 1024 {
                host = host.max(gate_ns);
            }
            host += self.launch_ns;
            aside = aside.max(host) + self.aside_ns;
            stream = stream.max(if self.joins { aside } else { host }) + self.kernel_ns;
            if self.waits {
                host = stream;
            }
        }
        let last_wait_ns = (aside - stream).max(0.0) + self.idle_wait_ns;
        Ok(PartTimes {
            host_ns: stream + last_wait_ns,
            launch_ns: host,
            gate_ns: part.gate_ns,
            device_ns: stream - gate_ns,
            last_wait_ns,
            has_gate_opened_early: host >= gate_ns,
        })
    }

    /// Its kind, and the times of a batch of a thousand calls.
    fn measure(self, hip_version: Option<[i32; 2]>) -> (Option<LaunchKind>, DeviceTimes) {
        let mut timer = LaunchTimer::new(hip_version);
        let run = &mut |part| self.run(part);
        timer.classify(run).unwrap();
        (timer.kind, timer.run(Batch::new(1000, Cache::Warm).counted(), run).unwrap())
    }
}

#[test]
fn the_time_is_the_devices_however_slow_the_launch_and_however_many_a_call_makes() {
    for call in [SHORT, Call { launch_ns: 400e3, ..SHORT }, Call { launches: 300, ..SHORT }] {
        let (kind, times) = call.measure(None);
        assert_eq!(kind, Some(LaunchKind::Queues));
        assert_eq!(times.elapsed_ns, Some(1000.0 * call.kernel_ns));
        assert_eq!(times.launch_ns, Some(1000.0 * call.launch_ns));
    }
}

#[test]
fn the_hosts_time_is_that_of_a_plain_loop() {
    for (call, each_ns) in [(SHORT, 25e3), (Call { kernel_ns: 30e3, ..SHORT }, 30e3)] {
        let host_ns = call.measure(None).1.host_ns.unwrap() as f64;
        assert!((host_ns / 1000.0 / each_ns - 1.0).abs() < 0.01, "{host_ns}");
    }
}

#[test]
fn no_gate_hides_work_that_a_user_would_wait_for() {
    for (call, expected, least_ns) in [
        (Call { waits: true, ..SHORT }, LaunchKind::Waits, 28e3),
        (Call { launch_ns: 2e6, ..SHORT }, LaunchKind::WorksOnTheHost, 1.99e6),
        (Call { aside_ns: 40e3, ..SHORT }, LaunchKind::UsesAnotherStream, 40e3),
        (Call { aside_ns: 60e3, joins: true, ..SHORT }, LaunchKind::UsesAnotherStream, 60e3),
        (Call { aside_ns: 3e3, kernel_ns: 0.0, ..SHORT }, LaunchKind::UsesAnotherStream, 25e3),
    ] {
        let (kind, times) = call.measure(None);
        assert_eq!(kind, Some(expected));
        assert_eq!(times.elapsed_ns.is_none(), expected == LaunchKind::UsesAnotherStream);
        let shown_ns = times.elapsed_ns.unwrap_or(times.host_ns.unwrap() as f64);
        assert!(shown_ns >= 1000.0 * least_ns, "{expected:?} {shown_ns}");
    }
}

#[test]
fn an_old_hips_slow_wait_is_no_other_stream() {
    let call = Call { idle_wait_ns: 1e6, ..SHORT };
    assert_eq!(call.measure(Some([6, 3])).0, Some(LaunchKind::Queues));
    assert_eq!(call.measure(Some([6, 4])).0, Some(LaunchKind::UsesAnotherStream));
}
