//! What every backend must do, as one call for its tests.
