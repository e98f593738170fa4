//! A program written against release 1. If it stops compiling or passing, mend the crates and leave it as it is.
//!
//! `items` names every public item of the native crates with its type. The other modules implement their traits.

#![allow(deprecated, reason = "release 1's names may have newer ones beside them")]

#[macro_use]
mod checks;
mod engines;
mod items;
mod workbench;
