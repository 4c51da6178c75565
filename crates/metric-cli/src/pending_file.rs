//! An output file that is discarded if a signal ends the process before it is committed.
//!
//! On most Linux file systems the file has no name until then. Elsewhere it has a hidden one, which
//! only dropping the file removes.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use atomic_write_file::AtomicWriteFile;

type SharedFile = Mutex<Option<AtomicWriteFile>>;

pub struct PendingFile(Arc<SharedFile>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl PendingFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = Arc::new(Mutex::new(None));
        discard_on_signal(Arc::downgrade(&file))?;
        lock(&file).replace(AtomicWriteFile::open(path)?);
        Ok(Self(file))
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).as_mut().map_or(Ok(0), |file| file.write(bytes))
    }

    pub fn commit(self) -> io::Result<()> {
        lock(&self.0).take().map_or(Ok(()), AtomicWriteFile::commit)
    }
}

/// Registers a file with the one thread that handles signals, and starts that thread if needed.
#[cfg(unix)]
fn discard_on_signal(file: Weak<SharedFile>) -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    static FILES: Mutex<Vec<Weak<SharedFile>>> = Mutex::new(Vec::new());
    let mut files = lock(&FILES);
    if files.is_empty() {
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
        std::thread::Builder::new().spawn(move || {
            let Some(signal) = signals.forever().next() else { return };
            let open_files: Vec<_> = lock(&FILES).iter().filter_map(Weak::upgrade).collect();
            // The locks are held until the process ends, so no writer sees its file missing.
            let mut guards: Vec<_> = open_files.iter().map(|file| lock(file)).collect();
            guards.iter_mut().for_each(|guard| drop(guard.take()));
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        })?;
    }
    files.push(file);
    Ok(())
}

#[cfg(not(unix))]
fn discard_on_signal(_: Weak<SharedFile>) -> io::Result<()> {
    Ok(())
}
