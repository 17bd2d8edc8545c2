//! What was found in an image, put into words for a terminal or a page. Whatever came from the
//! image stays text in both.

pub mod diff;
pub mod findings;
pub mod html;
pub mod listing;
pub mod summary;
pub mod table;
