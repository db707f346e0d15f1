"""The sizes and special tokens of whisper-tiny.en."""

BANDS = 80
WIDTH = 384
HEADS = 6
HEAD_WIDTH = WIDTH // HEADS
LAYERS = 4
STEP_SAMPLES = 320  # from one step of the encoder to the next
MOST_STEPS = 1500
MOST_TOKENS = 448
VOCABULARY = 51864

END = 50256  # every token below it is text
PROMPT = (50257, 50362)  # "start of transcript", "no timestamps"
FULL_STOP = 13
MARKS = (FULL_STOP, 30, 0)  # . ? !
ENDINGS = (END, *MARKS)
