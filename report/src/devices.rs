//! The table of devices.

use std::fmt;

use kernmark_results::BackendDevices;

use crate::screen::{Width, shown};
use crate::table::Kind::Name;
use crate::table::Table;

/// Each backend's devices, and then why the others have none.
pub fn devices(backends: &[BackendDevices], width: Width) -> impl fmt::Display {
    shown(width, move |screen| {
        let mut table = Table::new(&[
            ("backend", Name),
            ("device", Name),
            ("kind", Name),
            ("clock", Name),
            ("driver", Name),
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
        screen.table(&table)?;
        for (backend, device) in
            backends.iter().flat_map(|b| b.devices.iter().map(move |device| (b, device)))
        {
            let request = device
                .alias
                .as_ref()
                .filter(|_| device.on_request)
                .map(|alias| format!("runs only with --device {alias}"));
            let facts = device
                .facts
                .iter()
                .map(|(name, value)| format!("{} {value}", name.replace('_', " ")));
            let facts = facts.chain(request).collect::<Vec<_>>().join("; ");
            if !facts.is_empty() {
                screen.note(&format!("{}, {}", backend.name, device.name), &facts)?;
            }
        }
        backends.iter().try_for_each(|backend| match &backend.reason {
            Some(reason) => screen.note(&format!("{} is unavailable", backend.name), reason),
            None => Ok(()),
        })
    })
}
