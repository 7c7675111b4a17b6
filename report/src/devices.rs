//! The table of devices.

use std::fmt;

use kernmark_bench_harness::BackendDevices;

use crate::notes::note;
use crate::table::Align::Left;
use crate::table::Table;

/// Each backend's devices, and then why the others have none.
pub fn devices(backends: &[BackendDevices]) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        let mut table = Table::new(&[
            ("backend", Left),
            ("device", Left),
            ("kind", Left),
            ("clock", Left),
            ("driver", Left),
        ]);
        for backend in backends {
            for device in &backend.devices {
                let clock = if device.device_clock { "device" } else { "host" };
                let driver = device.driver.clone().unwrap_or_default();
                table.row([
                    backend.name.clone(),
                    device.name.clone(),
                    device.kind.to_string(),
                    clock.into(),
                    driver,
                ]);
            }
        }
        write!(out, "{table}")?;
        backends.iter().try_for_each(|backend| match &backend.reason {
            Some(reason) => note(out, &format!("{} is unavailable", backend.name), reason),
            None => Ok(()),
        })
    })
}
