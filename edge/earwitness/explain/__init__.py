"""Why a clip got its verdict, as a picture."""
