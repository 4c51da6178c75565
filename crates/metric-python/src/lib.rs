//! The native part of the Python package `metric_search`.

mod errors;
mod executor;
mod file;
mod index;
mod input;
mod lock;
mod output;

#[pyo3::pymodule]
mod _native {
    use numpy::{PyArray1, PyArrayMethods};
    use pyo3::prelude::*;

    /// Loads NumPy's C API now. The `numpy` crate otherwise loads it in the first call, and panics if
    /// Ctrl-C interrupts that.
    #[pymodule_init]
    fn initialize(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.py().import("numpy")?;
        PyArray1::from_vec(module.py(), vec![0.0_f64]).try_readonly()?;
        Ok(())
    }
    #[pymodule_export]
    use crate::index::Index;
    #[pymodule_export]
    use crate::input::{match_column_names, select_partition_header};
}
