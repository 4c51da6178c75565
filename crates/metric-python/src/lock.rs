//! A reader-writer lock that responds to Ctrl-C, and raises where it could never be acquired.

use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, TryLockError};
use std::thread::{self, Thread};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::executor::POLL_INTERVAL;

pub struct InterruptibleLock<T> {
    /// The queue grants access, so this is never contended.
    value: RwLock<T>,
    /// The threads that hold or await the lock, in order of arrival. It is only accessed with the GIL,
    /// so a fork never copies it in a locked state.
    queue: Mutex<Vec<Ticket>>,
}

struct Ticket {
    process_id: u32,
    thread: Thread,
    is_writer: bool,
}

/// Removes the current thread's latest ticket when dropped.
struct TicketGuard<'a, T>(&'a InterruptibleLock<T>);

impl<T> Drop for TicketGuard<'_, T> {
    fn drop(&mut self) {
        let mut queue = self.0.get_queue();
        if let Some(index) = find_own_ticket(&queue) {
            queue.remove(index);
        }
        queue.iter().for_each(|ticket| ticket.thread.unpark());
    }
}

fn find_own_ticket(queue: &[Ticket]) -> Option<usize> {
    let thread_id = thread::current().id();
    queue.iter().rposition(|ticket| ticket.thread.id() == thread_id)
}

impl<T> InterruptibleLock<T> {
    pub fn new(value: T) -> Self {
        Self { value: RwLock::new(value), queue: Mutex::default() }
    }

    pub fn read<R>(&self, py: Python<'_>, job: impl FnOnce(&T) -> PyResult<R>) -> PyResult<R> {
        let _ticket = self.acquire(py, false)?;
        job(&self.value.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn write<R>(&self, py: Python<'_>, job: impl FnOnce(&mut T) -> PyResult<R>) -> PyResult<R> {
        let _ticket = self.acquire(py, true)?;
        job(&mut self.value.write().unwrap_or_else(PoisonError::into_inner))
    }

    /// The value, unless a writer holds the lock. The caller must hold the GIL throughout.
    pub fn try_read(&self) -> Option<RwLockReadGuard<'_, T>> {
        match self.value.try_read() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    fn get_queue(&self) -> MutexGuard<'_, Vec<Ticket>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn acquire(&self, py: Python<'_>, is_writer: bool) -> PyResult<TicketGuard<'_, T>> {
        let process_id = std::process::id();
        let conflicts = |ticket: &Ticket| is_writer || ticket.is_writer;
        let mut queue = self.get_queue();
        if queue.iter().any(|ticket| conflicts(ticket) && ticket.process_id != process_id) {
            return Err(PyRuntimeError::new_err(
                "the index is unavailable in this process, which was forked while another thread was using it",
            ));
        }
        let own_ticket = find_own_ticket(&queue);
        if own_ticket.is_some_and(|index| conflicts(&queue[index])) {
            return Err(PyRuntimeError::new_err(
                "a metric or a callback cannot update the index that called it, or read it during an update",
            ));
        }
        // A nested read goes beside the outer one, ahead of any writer that waits for that.
        let index = own_ticket.map_or(queue.len(), |index| index + 1);
        let mut is_blocked = queue[..index].iter().any(conflicts);
        queue.insert(index, Ticket { process_id, thread: thread::current(), is_writer });
        drop(queue);

        let guard = TicketGuard(self);
        while is_blocked {
            py.detach(|| thread::park_timeout(POLL_INTERVAL));
            py.check_signals()?;
            let queue = self.get_queue();
            is_blocked = queue[..find_own_ticket(&queue).unwrap_or(0)].iter().any(conflicts);
        }
        Ok(guard)
    }
}
