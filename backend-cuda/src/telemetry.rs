//! A card's clocks, power and reasons for throttling, from NVML. Nothing is ever set.

use kernmark_gpu_common::Reading;
use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons as Reasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};

/// A card under its usual load stays above this share of its highest clock.
const THROTTLED_BELOW: f64 = 0.75;

pub struct Telemetry {
    nvml: Nvml,
    /// NVML numbers cards in another way than CUDA, and ignores CUDA_VISIBLE_DEVICES.
    pci: String,
}

impl Telemetry {
    pub fn new(pci: &str) -> Option<Self> {
        Some(Self { nvml: Nvml::init().ok()?, pci: pci.into() })
    }

    pub fn read(&self) -> Option<Reading> {
        let card = self.nvml.device_by_pci_bus_id(&*self.pci).ok()?;
        let [clock, highest, memory, milliwatts, celsius] = [
            card.clock_info(Clock::SM),
            card.max_clock_info(Clock::SM),
            card.clock_info(Clock::Memory),
            card.power_usage(),
            card.temperature(TemperatureSensor::Gpu),
        ]
        .map(|value| value.ok().filter(|value| *value > 0).map(f64::from));
        let reasons = card.current_throttle_reasons().ok();
        let has = |some: Reasons| reasons.as_ref().map(|reasons| reasons.intersects(some));
        let is_hot = has(Reasons::SW_THERMAL_SLOWDOWN | Reasons::HW_THERMAL_SLOWDOWN);
        let is_braked = has(Reasons::HW_SLOWDOWN | Reasons::HW_POWER_BRAKE_SLOWDOWN);
        // A clock that the user has locked is low on purpose.
        let is_low =
            clock.zip(highest).is_some_and(|(clock, highest)| clock < THROTTLED_BELOW * highest)
                && has(Reasons::APPLICATIONS_CLOCKS_SETTING) != Some(true);
        let values = [
            ("sm_clock_mhz", clock),
            ("max_sm_clock_mhz", highest),
            ("memory_clock_mhz", memory),
            ("power_watts", milliwatts.map(|milliwatts| milliwatts / 1e3)),
            ("temperature_celsius", celsius),
            ("power_capped_share", has(Reasons::SW_POWER_CAP).map(f64::from)),
            ("thermal_slowdown_share", is_hot.map(f64::from)),
            ("hardware_slowdown_share", is_braked.map(f64::from)),
        ];
        Some(Reading {
            throttled: is_low || is_hot == Some(true) || is_braked == Some(true),
            values: values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
        })
    }
}
