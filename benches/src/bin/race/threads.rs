//! Everything runs on one thread, unless it asks for more here.

use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

pub fn default_to_one() -> anyhow::Result<()> {
    Ok(ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?)
}

/// A pool of `count` threads. With 0, it has one for each core.
pub fn pool(count: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(count).build().expect("threads can be started")
}

pub fn all<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    static ALL: LazyLock<ThreadPool> = LazyLock::new(|| pool(0));
    ALL.install(work)
}
