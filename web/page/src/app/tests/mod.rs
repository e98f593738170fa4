mod links;
mod notices;
mod page;
mod reloads;

pub(crate) use page::{HOME, Page, catalogue};
