//! The test attribute of dejasim.
