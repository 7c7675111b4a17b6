//! The host's clock, as the system reads it for another process.
//!
//! A session sends a byte just before a batch and another just after, and the system notes when each
//! was sent. So the time holds no wait for a process to wake, and no Python code can replace it.

use std::io::{self, IoSliceMut};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
use nix::sys::time::TimeSpec;

pub struct Clock {
    ours: UnixDatagram,
    space: Vec<u8>,
}

impl Clock {
    /// With the session's end.
    pub fn new() -> io::Result<(Self, UnixDatagram)> {
        let (ours, theirs) = UnixDatagram::pair()?;
        // Where the system notes no times, the harness's own reading stands.
        let _ = setsockopt(&ours, sockopt::ReceiveTimestampns, &true);
        Ok((Self { ours, space: nix::cmsg_space!(TimeSpec) }, theirs))
    }

    /// The time of the last batch, if it sent just what one does: a byte to warm up, and its two.
    pub fn elapsed_ns(&mut self) -> Option<u64> {
        let stamps: Vec<_> = std::iter::from_fn(|| self.next_stamp()).collect();
        let [_, begin, end] = stamps[..] else { return None };
        u64::try_from(end?.checked_sub(begin?)?.as_nanos()).ok().filter(|ns| *ns > 0)
    }

    fn next_stamp(&mut self) -> Option<Option<Duration>> {
        let mut byte = [0];
        let mut slices = [IoSliceMut::new(&mut byte)];
        let (socket, space) = (self.ours.as_raw_fd(), Some(&mut self.space[..]));
        let message = recvmsg::<()>(socket, &mut slices, space, MsgFlags::MSG_DONTWAIT).ok()?;
        Some(message.cmsgs().into_iter().flatten().find_map(|part| match part {
            ControlMessageOwned::ScmTimestampns(time) => Some(time.into()),
            _ => None,
        }))
    }
}
