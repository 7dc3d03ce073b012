const PAGE: usize = 512;

/// An endless array that takes memory only where it has been written.
#[derive(Clone, Default)]
pub(super) struct Sparse<T> {
    /// What the rest holds.
    pub fill: T,
    pages: Vec<Option<Box<[T; PAGE]>>>,
}

impl<T: Copy> Sparse<T> {
    pub(super) fn filled(fill: T) -> Self {
        Self { fill, pages: Vec::new() }
    }

    pub(super) fn is_untouched(&self) -> bool {
        self.pages.is_empty()
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> &T {
        match self.pages.get(index / PAGE) {
            Some(Some(page)) => &page[index % PAGE],
            _ => &self.fill,
        }
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, index: usize) -> &mut T {
        if self.pages.len() <= index / PAGE {
            self.pages.resize(index / PAGE + 1, None);
        }
        match &mut self.pages[index / PAGE] {
            Some(page) => &mut page[index % PAGE],
            absent => &mut absent.insert(new_page(self.fill))[index % PAGE],
        }
    }
}

#[cold]
fn new_page<T: Copy>(fill: T) -> Box<[T; PAGE]> {
    Box::new([fill; PAGE])
}
