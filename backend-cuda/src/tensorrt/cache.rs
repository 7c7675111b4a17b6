//! The shims and engines that are kept between runs.

use kernmark_core::Result;
use kernmark_host::Store;

/// An engine holds its model's weights, and takes minutes to build.
const MOST_KEPT_BYTES: u64 = 32 << 30;

pub fn store() -> Result<Store> {
    Store::in_cache("tensorrt", MOST_KEPT_BYTES)
}
