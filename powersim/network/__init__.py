"""The admittance matrix and the power flow."""
