//! Windows, and regions in the separate memory model.

use crate::{Access, Comm, DynamicWindow, Pod, Result, Separate, Storage, Window, WindowOptions};

impl Comm {
    /// Collective. Makes a window of each rank's `Vec` or [`Buffer`](crate::Buffer), in place. The
    /// ranks of a node reach a `Buffer` by loads and stores.
    ///
    /// ```
    /// # farside::run(|world| {
    /// let window = world.window(vec![0; world.size()])?;
    /// window.fence()?;
    /// (0..world.size()).try_for_each(|rank| window.put(rank, world.rank(), &[7u32]))?;
    /// window.fence()?;
    /// assert_eq!(window.free()?, vec![7; world.size()]);
    /// # Ok::<(), farside::Error>(()) }).unwrap();
    /// ```
    pub fn window<T: Pod, S: Storage<T>>(&self, storage: S) -> Result<Window<T, S>> {
        self.window_with(storage, WindowOptions::default())
    }

    /// As [`window`](Self::window), with a choice of memory model, atomics and byte order.
    pub fn window_with<T: Pod, S: Storage<T>>(
        &self,
        storage: S,
        options: WindowOptions,
    ) -> Result<Window<T, S>> {
        Window::new(self.team(), storage, options)
    }

    /// Collective. Makes a window with no memory, to which each rank then attaches its own.
    pub fn dynamic_window<T: Pod, S: Storage<T>>(
        &self,
        options: WindowOptions,
    ) -> Result<DynamicWindow<T, S>> {
        DynamicWindow::dynamic(self.team(), options)
    }

    /// As [`expose`](Self::expose), but peers reach a public copy, and `storage` stays private.
    ///
    /// ```
    /// # farside::run(|world| {
    /// let mut region = world.expose_separate(vec![0u8; 2], farside::Access::Write)?;
    /// let remote = world.attach::<u8>(region.key())?; // usually on another rank
    /// region[0] = 1;
    /// remote.put(1, &[2])?;
    /// remote.flush()?;
    /// assert_eq!(region[..], [1, 0]);
    /// region.refresh(..)?;
    /// assert_eq!(region[..], [1, 2]);
    /// # Ok::<(), farside::Error>(()) }).unwrap();
    /// ```
    pub fn expose_separate<T: Pod, S: Storage<T>>(
        &self,
        storage: S,
        access: Access,
    ) -> Result<Separate<T, S>> {
        Separate::expose(self.transport(), storage, access)
    }
}
