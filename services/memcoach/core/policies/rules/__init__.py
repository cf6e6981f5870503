"""The coach that needs no model. It reads every step of every policy, and speaks for `rules`."""
