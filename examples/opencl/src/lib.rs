//! An OpenCL backend, written as a plugin for kernmark.
