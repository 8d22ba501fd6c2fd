//! One way to wait, for operations of every kind.

use crate::{BufMut, Exchange, InPlace, Pending, Plan, Pod, Result, Running, Storage, Transfer};
use crate::{Scoped, ScopedPlan, ScopedTransfer};
use farside_transport::{Watch, Watched, already_concluded};
use std::pin::Pin;
use std::task::{Context, Poll};

/// An operation that may be under way: a message, a collective or a one-sided access.
///
/// | To wait for | Call |
/// |---|---|
/// | One | its own `wait`, or `.await` |
/// | All of several | [`wait_all`] |
/// | Whichever ends first | [`wait_any`] |
///
/// Each gives the request's [`Output`](Future::Output):
///
/// | Request | Yields a `Result` of |
/// |---|---|
/// | [`Running`], [`Pending`], [`Scoped`] | Its buffers, and for a receive its [`Status`](crate::Status) too |
/// | [`Transfer`], [`ScopedTransfer`] | The `Status` of this run |
/// | [`Plan`], [`InPlace`], [`Exchange`], [`ScopedPlan`] | `()` |
///
/// The last two rows are persistent. Pass `&mut plan` to keep one for the next run.
///
/// # Futures
///
/// Any executor can drive a request. A poll makes progress for up to 100 µs, or 1 ms while data keeps
/// moving. It makes only one round if ranks outnumber cores, if another future is pending, or if
/// `FARSIDE_SPIN` is under 1 ms. After that a thread of the library waits in its place, sleeps while
/// nothing happens, and wakes the task. Dropping a future is the same as dropping the request. An
/// awaited receive from any rank goes on waiting after all other ranks have finished, since another
/// task may still send.
///
/// ```
/// use farside::{Collective, Op};
/// # farside::run(|world| {
/// let message = world.start_recv(None, 0, vec![0u8; 3])?;
/// let sum = world.start_in_place(&Collective::allreduce(1, Op::Sum), vec![1])?;
/// world.send(world.rank(), 0, b"abc")?;
/// let ((text, _status), sum) = futures::executor::block_on(async {
///     futures::try_join!(message, sum)
/// })?;
/// assert_eq!((&text[..], sum[0]), (&b"abc"[..], world.size()));
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
pub trait Request: Future + Unpin + Watched {
    /// Whether it has been started, and its outcome has not been taken.
    #[inline]
    fn is_active(&self) -> bool {
        self.watch().is_some()
    }

    /// Makes one round of progress, and returns whether a wait would return at once.
    #[inline]
    fn is_ready(&self) -> bool {
        self.watch().is_none_or(Watch::advance) && self.watch().is_none_or(Watch::is_over)
    }

    /// Waits for it, and takes its outcome. A request that runs once has only one, and gives
    /// [`ErrorKind::Phase`](crate::ErrorKind::Phase) afterwards.
    #[inline]
    fn finish(&mut self) -> Self::Output {
        self.conclude()
    }

    /// A request that yields `convert` of what this one does. Requests of different kinds can then
    /// share a slice, for [`wait_any`].
    ///
    /// ```
    /// use farside::Request;
    /// # farside::run(|world| {
    /// let mut events = [
    ///     world.start_recv(None, 0, vec![0u32])?.mapped(|(work, _)| Some(work[0])),
    ///     world.start_barrier()?.mapped(|()| None),
    /// ];
    /// assert_eq!(farside::wait_any(&mut events)?, Some((1, None)));
    /// # Ok::<(), farside::Error>(()) }).unwrap();
    /// ```
    fn mapped<'a, T, U>(
        self,
        convert: impl FnOnce(T) -> U + 'a,
    ) -> Box<dyn Request<Output = Result<U>> + 'a>
    where
        Self: Future<Output = Result<T>> + Sized + 'a,
    {
        Box::new(Mapped(self, Some(convert)))
    }
}

impl<R: Request + ?Sized> Request for &mut R {}
impl<R: Request + ?Sized> Request for Box<R> {}
impl<B> Request for Pending<B> {}
impl<B> Request for Running<B> {}
impl<T: Pod> Request for Exchange<T> {}
impl<T: Pod, S: Storage<T>> Request for InPlace<T, S> {}
impl<T: Pod, S: Storage<T>> Request for Plan<T, S> {}
impl<T: Pod, S: Storage<T>> Request for Transfer<T, S> {}
impl<B, Done> Request for Scoped<'_, B, Done> {}
impl<T, B: BufMut<T>> Request for ScopedTransfer<'_, '_, T, B> {}
impl<T, S: BufMut<T>, R: BufMut<T>> Request for ScopedPlan<'_, T, S, R> {}

/// A request, and what converts its outcome until that has been taken.
struct Mapped<R, F>(R, Option<F>);

impl<R, F> Unpin for Mapped<R, F> {}

impl<T, U, R: Request<Output = Result<T>>, F: FnOnce(T) -> U> Request for Mapped<R, F> {}

impl<T, U, R: Request<Output = Result<T>>, F: FnOnce(T) -> U> Future for Mapped<R, F> {
    type Output = Result<U>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<U>> {
        Watch::poll(self.get_mut(), context)
    }
}

impl<T, U, R: Request<Output = Result<T>>, F: FnOnce(T) -> U> Watched for Mapped<R, F> {
    fn watch(&self) -> Option<Watch<'_>> {
        self.0.watch()
    }

    fn conclude(&mut self) -> Result<U> {
        let convert = self.1.take().ok_or_else(already_concluded)?;
        self.0.conclude().map(convert)
    }
}

/// Waits until one of `requests` is over, and returns its index and its outcome. That request is then
/// no longer [active](Request::is_active), even if it has failed, and later calls pass over it.
/// Returns `None` once none is active.
///
/// ```
/// # farside::run(|world| {
/// let post = |rank| world.start_recv(rank, 0, vec![0usize]);
/// let mut inboxes = (0..world.size()).map(post).collect::<Result<Vec<_>, _>>()?;
/// (0..world.size()).try_for_each(|rank| world.send(rank, 0, &[world.rank()]))?;
/// while let Some((index, (values, status))) = farside::wait_any(&mut inboxes)? {
///     assert_eq!((values[0], status.source), (index, index));
/// }
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
#[inline]
pub fn wait_any<T>(
    requests: &mut [impl Request<Output = Result<T>>],
) -> Result<Option<(usize, T)>> {
    Watch::first_over(requests)?.map(|index| Ok((index, requests[index].conclude()?))).transpose()
}

/// Waits for a tuple, an array, a slice or a vector of requests, and returns their outcomes in the
/// same shape. All advance meanwhile. It stops at the first error, in their order.
///
/// ```
/// # farside::run(|world| {
/// let receive = world.start_recv(world.rank(), 0, vec![0; 2])?;
/// let send = world.start_send(world.rank(), 0, vec![1, 2])?;
/// let ((received, _status), sent, ()) = farside::wait_all((receive, send, world.start_barrier()?))?;
/// assert_eq!(received, sent);
/// # Ok::<(), farside::Error>(()) }).unwrap();
/// ```
#[inline]
pub fn wait_all<R: Requests>(requests: R) -> Result<R::Outcomes> {
    requests.finish_all()
}

/// Several [`Request`]s, for [`wait_all`].
pub trait Requests {
    /// What they yield.
    type Outcomes;

    /// Waits for each in turn.
    fn finish_all(self) -> Result<Self::Outcomes>;
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty;)+) => {$(
        impl<T, R: Request<Output = Result<T>>, $($generics)*> Requests for $list {
            type Outcomes = Vec<T>;

            #[inline]
            fn finish_all(self) -> Result<Vec<T>> {
                let mut outcomes = Vec::with_capacity(self.len());
                for mut request in self {
                    outcomes.push(Watched::conclude(&mut request)?);
                }
                Ok(outcomes)
            }
        }
    )+};
}

lists! {
    [] Vec<R>;
    [] &mut Vec<R>;
    [] &mut [R];
}

impl<T, R: Request<Output = Result<T>>, const N: usize> Requests for &mut [R; N] {
    type Outcomes = [T; N];

    #[inline]
    fn finish_all(self) -> Result<[T; N]> {
        let mut outcomes = [const { None }; N];
        for (outcome, request) in outcomes.iter_mut().zip(self) {
            *outcome = Some(request.conclude()?);
        }
        Ok(outcomes.map(|outcome| outcome.expect("each request has given one")))
    }
}

impl<T, R: Request<Output = Result<T>>, const N: usize> Requests for [R; N] {
    type Outcomes = [T; N];

    #[inline]
    fn finish_all(mut self) -> Result<[T; N]> {
        (&mut self).finish_all()
    }
}

macro_rules! tuples {
    ($(($($index:tt $request:ident $outcome:ident),+))+) => {$(
        impl<$($outcome, $request: Request<Output = Result<$outcome>>),+> Requests for ($($request,)+) {
            type Outcomes = ($($outcome,)+);

            #[inline]
            fn finish_all(mut self) -> Result<Self::Outcomes> {
                Ok(($(self.$index.conclude()?,)+))
            }
        }
    )+};
}

tuples! {
    (0 R0 T0, 1 R1 T1)
    (0 R0 T0, 1 R1 T1, 2 R2 T2)
    (0 R0 T0, 1 R1 T1, 2 R2 T2, 3 R3 T3)
    (0 R0 T0, 1 R1 T1, 2 R2 T2, 3 R3 T3, 4 R4 T4)
    (0 R0 T0, 1 R1 T1, 2 R2 T2, 3 R3 T3, 4 R4 T4, 5 R5 T5)
}
